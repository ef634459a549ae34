
// A RankMap draws a tile for each host with a cell for each process. It is a
// canvas because 100,000 elements would take seconds to lay out.
class RankMap {
  // job holds the columns; handlers has colour(class), point(target) and choose(target).
  // A target is {process} or {host}.
  constructor(section, job, handlers) {
    Object.assign(this, {section, job, handlers, canvas: section.querySelector("canvas"), cursor: -1, chosen: null});
    this.byClass = [...job.class.keys()].sort((a, b) => job.class[a] - job.class[b]);
    section.hidden = false;
    section.classList.toggle("wide", job.rank.length > 4096);
    const {canvas} = this;
    canvas.addEventListener("mousemove", event => handlers.point(this.at(event)));
    canvas.addEventListener("mouseleave", () => handlers.point(null));
    canvas.addEventListener("click", event => handlers.choose(this.at(event)));
    canvas.addEventListener("keydown", event => this.key(event));
    canvas.addEventListener("focus", () => canvas.matches(":focus-visible") && this.move(this.cursor < 0 ? job.suspects[0] ?? 0 : this.cursor));
    canvas.addEventListener("blur", () => this.draw());
    this.fit();
    new ResizeObserver(() => canvas.clientWidth !== this.width && requestAnimationFrame(() => this.fit())).observe(section);
  }

  // fit takes the largest cells with which the map is no taller than half a screen or so.
  fit() {
    this.width = this.canvas.clientWidth;
    const tallest = this.job.rank.length > 4096 ? 560 : 340;
    const fits = label => size => {
      this.lay(size, label);
      return this.height <= tallest;
    };
    // The hosts' names are given up before the cells get too small to tell their colour.
    if (![44, 34, 26, 16, 12, 9, 7].some(fits(18))) [16, 12, 9, 7, 5, 4, 3, 2].some(fits(0));
    this.draw();
  }

  lay(size, label) {
    const {sizes, hosts} = this.job, edge = 10, room = this.width - 2 * edge;
    const gap = label ? 12 : Math.max(3, size - 3);
    const most = sizes.reduce((a, b) => Math.max(a, b));
    const longest = hosts.reduce((n, host) => Math.max(n, (host || "host not known").length), 4);
    // Rows of a power of two make the usual strides into stripes.
    const wanted = hosts.length <= 4 ? most : 2 ** Math.ceil(Math.log2(most) / 2);
    const columns = Math.max(1, Math.min(wanted, most, 2 ** Math.floor(Math.log2(room / size))));
    const width = Math.max(columns * size, label ? Math.min(7.5 * longest, 130) : 0);
    let x = 0, y = edge, bottom = 0;
    this.tiles = sizes.map(n => {
      if (x > 0 && x + width > room) [x, y] = [0, bottom + gap];
      const tile = {x: x + edge, y, top: y + label, bottom: y + label + Math.ceil(n / columns) * size};
      x += width + gap;
      bottom = Math.max(bottom, tile.bottom);
      return tile;
    });
    Object.assign(this, {size, columns, label, tileWidth: width, height: bottom + edge});
  }

  corner(process) {
    const host = this.job.host[process], tile = this.tiles[host], n = process - this.job.first[host];
    return [tile.x + n % this.columns * this.size, tile.top + Math.floor(n / this.columns) * this.size];
  }

  at({offsetX: x, offsetY: y}) {
    const host = this.tiles.findIndex(t => x >= t.x && x < t.x + this.tileWidth && y >= t.y && y < t.bottom);
    if (host < 0) return null;
    const tile = this.tiles[host], column = Math.floor((x - tile.x) / this.size);
    const n = Math.floor((y - tile.top) / this.size) * this.columns + column;
    return y >= tile.top && column < this.columns && n < this.job.sizes[host] ? {process: this.job.first[host] + n} : {host};
  }

  key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const {host, first, rank} = this.job, here = Math.max(this.cursor, 0);
    const to = {
      ArrowLeft: here - 1, ArrowRight: here + 1, ArrowUp: here - this.columns, ArrowDown: here + this.columns,
      PageUp: first[host[here] - 1] ?? 0, PageDown: first[host[here] + 1] ?? here, Home: 0, End: rank.length - 1,
    }[event.key];
    if (to !== undefined) this.move(Math.max(0, Math.min(rank.length - 1, to)));
    else if (event.key === "Enter" || event.key === " ") this.handlers.choose({process: here});
    else if (event.key.toLowerCase() === "h") this.handlers.choose({host: host[here]});
    else return;
    event.preventDefault();
  }

  move(process) {
    this.cursor = process;
    this.handlers.point({process});
    this.draw();
  }

  // show dims all but the chosen processes, a list of their places; null dims none.
  show(chosen) {
    this.chosen = chosen;
    this.draw();
  }

  // tag names the host of a process, where the tiles have no labels.
  tag(pen, process, ink) {
    const name = this.job.hosts[this.job.host[process]].slice(0, 64), [x, y] = this.corner(process), width = pen.measureText(name).width + 10;
    if (!name) return;
    const middle = y + this.size / 2, left = x + 24 + width < this.width ? x + 24 : x - 16 - width;
    pen.fillStyle = ink;
    pen.fillRect(left, middle - 9, width, 18);
    pen.fillStyle = getComputedStyle(this.section).backgroundColor;
    pen.fillText(name, left + width / 2, middle + 1);
  }

  draw() {
    const {canvas, job, size, chosen} = this;
    const scale = Math.min(devicePixelRatio, 16000 / this.height);
    canvas.width = this.width * scale;
    canvas.height = this.height * scale;
    canvas.style.height = `${this.height}px`;
    const pen = canvas.getContext("2d"), ink = getComputedStyle(canvas).color;
    pen.scale(scale, scale);
    pen.textBaseline = "middle";
    pen.fillStyle = pen.strokeStyle = ink;
    pen.font = "12px system-ui, sans-serif";
    if (this.label) this.tiles.forEach((t, h) => pen.fillText(job.hosts[h] || "host not known", t.x, t.y + 8, this.tileWidth));

    pen.textAlign = "center";
    const side = size - (size >= 26 ? 3 : size >= 5 ? 1 : 0);
    let loaded; // Changing the pen's colour costs more than drawing a cell, so cells go by class.
    const cell = process => {
      const [x, y] = this.corner(process), colour = this.handlers.colour(job.class[process]);
      // What has no stack is hollow.
      if (colour) {
        if (loaded !== colour.hue) pen.fillStyle = loaded = colour.hue;
        pen.fillRect(x, y, side, side);
      } else {
        pen.strokeRect(x + 0.5, y + 0.5, side - 1, side - 1);
      }
      if (size >= 26) {
        pen.fillStyle = loaded = colour?.on ?? ink;
        pen.fillText(job.rank[process] < 0 ? "?" : job.rank[process], x + side / 2, y + side / 2 + 1, side - 4);
      }
    };
    pen.globalAlpha = chosen ? 0.25 : 1;
    this.byClass.forEach(cell);
    pen.globalAlpha = 1;
    chosen?.forEach(cell);

    // One small cell among thousands needs a ring to be found.
    const ring = (process, colour) => {
      const [x, y] = this.corner(process);
      pen.strokeStyle = colour;
      pen.lineWidth = 2;
      pen.beginPath();
      if (size >= 26) pen.rect(x - 1, y - 1, side + 2, side + 2);
      else pen.arc(x + side / 2, y + side / 2, Math.max(7, size * 0.8), 0, 2 * Math.PI);
      pen.stroke();
      if (size < 7) {
        pen.fillStyle = this.handlers.colour(job.class[process])?.hue ?? "transparent";
        pen.fill();
      }
    };
    (chosen ? chosen.length <= 8 ? chosen : [] : job.suspects).forEach(process => ring(process, ink));
    if (!this.label && !chosen && job.suspects.length) this.tag(pen, job.suspects[0], ink);
    if (this.cursor >= 0 && document.activeElement === canvas) ring(this.cursor, getComputedStyle(canvas).outlineColor);
  }
}
