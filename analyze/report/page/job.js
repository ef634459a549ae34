
// A Job answers questions about processes. A process is a place in the columns that rankmap.go writes.
class Job {
  constructor(packed) {
    let rank = 0;
    Object.assign(this, packed, {rank: packed.steps.map(step => rank += step), host: [], first: []});
    this.sizes.forEach((size, host) => {
      this.first.push(this.host.length);
      while (size--) this.host.push(host);
    });
    this.class = this.portrait.map(index => this.gallery.portraits[index].class);
  }

  where(test) {
    return [...this.rank.keys()].filter(test);
  }

  portraitOf(process) {
    return this.gallery.portraits[this.portrait[process]];
  }

  world(process) {
    return this.portraitOf(process).world ?? "";
  }

  // stack returns a thread's steps, innermost first.
  stack(thread) {
    const {calls, steps} = this.gallery, stack = [];
    for (let node = thread.stack; node >= 0; node = calls[node][0]) stack.push(steps[calls[node][1]]);
    return stack;
  }

  // calling returns a test for the processes that have, in any thread, a step that passes the given test.
  calling(test) {
    const {calls, steps, portraits} = this.gallery, passes = steps.map(test), within = [];
    // A caller's node comes before those of its callees.
    for (const [caller, step] of calls) within.push(passes[step] || caller >= 0 && within[caller]);
    const found = portraits.map(({threads = []}) => threads.some(thread => within[thread.stack]));
    return process => found[this.portrait[process]];
  }

  // name writes "ranks 0,8 on node1, node3".
  name(processes) {
    const byWorld = new Map(), names = [];
    let unranked = 0;
    for (const process of processes) {
      const world = this.world(process), portrait = this.portraitOf(process);
      if (this.rank[process] >= 0) (byWorld.get(world) ?? byWorld.set(world, new Set()).get(world)).add(this.rank[process]);
      else if (portrait.class >= 0) unranked += portrait.count ?? 1; // The others stand for a host.
    }
    for (const [world, ranks] of [...byWorld].slice(0, 3)) {
      const written = writeRanks([...ranks].sort((a, b) => a - b));
      const many = ranks.size > 9 ? `${counted(ranks.size, "rank", "ranks")} (${written})` : `ranks ${written}`;
      names.push((ranks.size > 1 ? many : `rank ${written}`) + (world && ` of world ${world}`));
    }
    if (byWorld.size > 3) names.push("ranks of other worlds");
    if (unranked) names.push(`${counted(unranked, "process", "processes")} without a known rank`);
    return [names.join(" and "), this.hostsOf(processes)].filter(Boolean).join(" on ");
  }

  // hostsOf says nothing unless every host is known.
  hostsOf(processes) {
    const tiles = [...new Set(processes.map(process => this.hosts[this.host[process]]))];
    if (tiles.includes("")) return "";
    return tiles.length <= 3 ? tiles.join(", ") : counted(new Set(tiles.flatMap(expandHosts)).size, "host", "hosts");
  }
}
