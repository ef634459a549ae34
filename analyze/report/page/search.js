
// A search returns the processes that it finds. It may add a title, a remark, and the text to mark in their frames.

function findRanks(job, query) {
  const [, word, list, world] = query.match(/^(ranks? *)?(\d[^a-z]*(?: and [^a-z]*)?)(?: of world (.+?))?(?: on \S+)?$/i) ?? [];
  const wanted = list && parseRanks(list);
  if (!wanted) return null;
  const among = test => job.where(process => test(job.rank[process]) && (!world || job.world(process) === world));
  // Counts are written "2,711", and so are the two ranks 2 and 711.
  if (/^[1-9]\d{0,2}(,\d{3})+$/.test(list) && !/^ranks/i.test(word ?? "")) {
    const number = +list.replaceAll(",", ""), processes = among(rank => rank === number);
    if (processes.length) return {processes, remark: `For several ranks, type "ranks ${list}".`};
  }
  return {processes: among(wanted)};
}

function findHosts(job, query) {
  const wanted = new Set(expandHosts(query.toLowerCase()));
  // A log may give a host's domain, and a tile may stand for several hosts.
  const found = job.hosts.map(tile => expandHosts(tile.toLowerCase()).some(name => wanted.has(name) || wanted.has(name.split(".")[0])));
  return found.includes(true) ? {processes: job.where(process => found[job.host[process]])} : null;
}

const stepText = ({name, at = ""}) => `${name} ${at}`.toLowerCase();

function findText(job, query) {
  const text = query.toLowerCase(), hosts = job.hosts.map(host => host.toLowerCase().includes(text));
  const calling = job.calling(step => stepText(step).includes(text));
  // The call's name in C may stand in no frame.
  const doing = job.gallery.portraits.map(({doing = ""}) => doing.toLowerCase().includes(text));
  const matches = process => hosts[job.host[process]] || doing[job.portrait[process]] || calling(process);
  const unsearched = job.where(process => job.portraitOf(process).leftOut && !matches(process)).length;
  const remark = unsearched ? `This page has no room for the stacks of ${counted(unsearched, "process", "processes")}, which may match too.` : "";
  return {title: `"${query}"`, processes: job.where(matches), text, remark};
}

// find takes ranks, hosts, or a part of a host's, function's or file's name.
function find(job, query) {
  return findRanks(job, query) ?? findHosts(job, query) ?? findText(job, query);
}
