"use strict";

// The page's notation for ranks and hosts, read and written.

const counted = (n, one, many) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

// parseRanks returns a test for the ranks in "7", "0-3,9", "0,2,...,1022", "0-3,8-11,...,56-59"
// or Slurm's "0-1022:2". For other text it returns null.
function parseRanks(text) {
  const parts = text.replace(/(\.\.\.|…|[-:,\s])+$/, "").split(/\s*,\s*|\s+and\s+|\s+/);
  const blocks = []; // each repeats the span first-last at every step, up to the rank end
  for (const [at, part] of parts.entries()) {
    const [, first, last = first, step] = part.match(/^(\d+)(?:-(\d+)(?::([1-9]\d*))?)?$/) ?? [];
    if (first !== undefined) {
      blocks.push({first: +first, last: step ? +first : +last, step: +step || Infinity, end: +last});
    } else if (/^(\.\.\.|…)$/.test(part) && blocks.length >= 2) {
      const [before, block] = blocks.slice(-2);
      Object.assign(block, {step: block.first - before.first, end: parseInt(parts[at + 1])});
    } else {
      return null;
    }
  }
  return rank => blocks.some(({first, last, step, end}) => rank >= first && rank <= end && (rank - first) % step <= last - first);
}

// writeRanks writes sorted ranks, and ends in "..." if they are too scattered.
function writeRanks(ranks) {
  const parts = [];
  let at = 0;
  while (at < ranks.length && parts.length < 12) {
    const step = ranks[at + 1] - ranks[at];
    let last = at;
    while (ranks[last + 1] - ranks[last] === step) last++;
    if (step !== 1 && last - at < 8) last = at;
    if (last === at) parts.push(ranks[at]);
    else parts.push(step === 1 ? `${ranks[at]}-${ranks[last]}` : `${ranks[at]},${ranks[at + 1]},...,${ranks[last]}`);
    at = last + 1;
  }
  return parts.join(",") + (at < ranks.length ? ",..." : "");
}

// expandHosts returns the names in "node[1-3,07],login", or some of them if they are very many.
function expandHosts(list) {
  const most = 200000;
  const expand = entry => {
    const [, stem, numbers, rest] = entry.match(/^([^[]*)\[([\d,-]+)\](.*)$/) ?? [];
    if (!numbers) return [entry];
    const names = [], endings = expand(rest);
    for (const [first, last = first] of numbers.split(",").map(span => span.split("-"))) {
      for (let n = +first; n <= +last && names.length < most; n++) {
        for (const ending of endings) names.push(stem + String(n).padStart(first.length, "0") + ending);
      }
    }
    return names;
  };
  return (list.match(/(?:\[[^\]]*\]|[^,\s])+/g) ?? []).flatMap(expand);
}
