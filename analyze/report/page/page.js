
// One selection is shared by all views. Text from the job is only ever set as textContent.
const one = selector => document.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const classesOf = element => element.dataset.classes.split(" ").map(Number);

function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), {className});
  element.append(...children);
  return element;
}

const job = new Job(JSON.parse(one("#ranks").textContent));
const badges = new Map(all("article").map(card => [classesOf(card)[0], card.querySelector(".badge")]));
const colours = new Map([...badges].map(([index, badge]) => {
  const style = getComputedStyle(badge);
  return [index, {hue: style.backgroundColor, on: style.color}];
}));
const grey = {hue: "#999", on: "#000"};
const map = one("#map") && new RankMap(one("#map"), job, {
  colour: index => index < 0 ? null : colours.get(index) ?? grey,
  point: target => one("#pointed").textContent = target ? describe(target) : "",
  choose: target => target ? choose(target) : clear(),
});

const className = index => badges.has(index) ? `class ${badges.get(index).textContent}` : "a class that this page leaves out";

function describe({process, host}) {
  if (process === undefined) return job.hosts[host] || "host not known";
  const {doing, note, class: index} = job.portraitOf(process);
  return `${job.name([process])}: ${note ?? doing}${index < 0 ? "" : ` (${className(index)})`}`;
}

// select marks some processes in every view, and names them. It opens a stack if one was asked for.
function select({title, processes, text, remark, open = processes.length === 1}) {
  const nodes = new Set(processes.map(process => job.node[process])), classes = new Set(processes.map(process => job.class[process]));
  mark(element => "node" in element.dataset ? nodes.has(+element.dataset.node) : classesOf(element).some(index => classes.has(index)));
  map?.show(processes);

  const name = processes.length === 1 ? describe({process: processes[0]}) : job.name(processes);
  const status = [title, name].filter(Boolean).join(": ");
  one("#selection [role=status]").textContent = remark ? `${status}. ${remark}` : status;
  one("#selection").hidden = false;
  showOwn(processes, text, open);

  // Tiles of a large job have no label to click, so a rank leads to its host.
  const [host, another] = new Set(processes.map(process => job.host[process])), button = one("#host");
  button.hidden = another !== undefined || !job.hosts[host] || processes.length === job.sizes[host];
  button.textContent = `Select ${job.hosts[host]}`;
  button.onclick = () => choose({host});
}

// showOwn shows what is known of one of the processes, a suspect if there is one, and says whose it is.
function showOwn(processes, text, open) {
  const stacked = processes.filter(process => job.portraitOf(process).threads), suspects = new Set(job.suspects);
  const process = stacked.find(process => suspects.has(process)) ?? stacked[0] ?? processes[0];
  const panel = one("#own"), body = one("#own > div");
  body.replaceChildren(...process === undefined ? [] : [
    ...factsOf(process, "section:not(#values)"), ...threadsOf(process, text), ...factsOf(process, "#values"),
  ]);
  panel.hidden = !body.hasChildNodes();
  panel.open = open && !panel.hidden;
  one("main").classList.toggle("covered", !panel.hidden);
  if (panel.hidden) return;
  const whose = job.name([process]) + (processes.length > 1 ? ", one of these" : "");
  one("#own summary").textContent = `${stacked.length ? "The stack" : "What is known"} of ${whose}`;
  body.scrollTop = 0;
  const found = body.querySelector(".found");
  if (found && found.offsetTop > body.clientHeight * 0.8) body.scrollTop = found.offsetTop - body.clientHeight / 2;
}

function threadsOf(process, text) {
  const frame = step => {
    const call = make("span", step.role, make("b", "", step.name), " ", make("i", "", step.at ?? ""));
    call.classList.toggle("found", Boolean(text) && stepText(step).includes(text));
    return make("li", "", call, step.mark ?? "");
  };
  return (job.portraitOf(process).threads ?? []).flatMap(thread => [
    make("h4", "", thread.title), Object.assign(make("ol", "stack", ...job.stack(thread).map(frame)), {start: 0}),
  ]);
}

// linked returns a test for the processes that a button in a table names.
function linked({dataset}) {
  const named = parseRanks(dataset.ranks);
  return process => named(job.rank[process]) && job.world(process) === dataset.world;
}

// factsOf returns the rows about a process in the tables of some sections.
function factsOf(process, sections) {
  const rows = all(`${sections} [data-ranks]`).filter(button => linked(button)(process)).map(button => button.closest("tr"));
  return rows.map(row => make("p", "", `${row.dataset.label}: ${row.lastElementChild.textContent}`));
}

function mark(selected) {
  all(".found").forEach(element => element.classList.remove("found"));
  for (const element of all("[data-classes]")) {
    const on = Boolean(selected?.(element));
    element.classList.toggle("selected", on);
    element.classList.toggle("dimmed", Boolean(selected) && !on);
    (element.querySelector("button") ?? element).setAttribute("aria-pressed", on);
  }
}

function clear() {
  mark(null);
  map?.show(null);
  one("#selection").hidden = true;
  one("#search").value = "";
}

function choose({process, host}) {
  select({processes: process === undefined ? job.where(process => job.host[process] === host) : [process]});
}

function chooseClasses(classes) {
  const wanted = new Set(classes), processes = job.where(process => wanted.has(job.class[process]));
  const title = classes.length === 1 ? className(classes[0]) : `${classes.length} classes`;
  select({title: processes.length === 1 ? "" : title, processes, open: false});
}

function chooseElement(element) {
  const processes = job.where(process => job.node[process] === +element.dataset.node);
  if (processes.length || classesOf(element)[0] < 0) select({title: processes.length ? "" : element.querySelector(".who").textContent, processes});
  else chooseClasses(classesOf(element));
}

function search(query) {
  if (!query) return clear();
  const [lettered] = [...badges.keys()].filter(index => className(index).toLowerCase() === query.toLowerCase());
  if (lettered !== undefined) return chooseClasses([lettered]);

  const found = find(job, query), text = query.toLowerCase();
  // A number is not found inside a longer one.
  const holds = ({textContent: said}) => /^\d+$/.test(text) ? new RegExp(`\\b${text}\\b`).test(said) : said.toLowerCase().includes(text);
  const sentences = found.processes.length ? [] : all("h1, .reasons li, #notes li, article > button, caption, td, th").filter(holds);
  if (!found.processes.length) found.title = `"${query}": ${sentences.length ? "only in the marked text" : "nothing matches"}`;
  select({...found, open: true});
  const frames = found.text ? all(".selected .path > span, .selected .stack > li > span, .branch.selected li > span").filter(holds) : [];
  for (const element of [...sentences, ...frames]) element.classList.add("found");
  return sentences[0] ?? one("article.selected");
}

async function copyVerdict() {
  const ticket = one("#ticket"), button = one("#copy");
  try {
    await navigator.clipboard.writeText(ticket.value);
    button.textContent = "Copied";
  } catch { // A page that comes by plain HTTP has no clipboard.
    ticket.hidden = false;
    ticket.select();
    button.textContent = "Copy the selected text";
  }
}

// Fonts differ in width, so a line that would leave its box is squeezed.
function fitLines() {
  for (const line of all(".node text:not(.letter)")) {
    const room = 100 - line.getAttribute("x");
    if (line.getComputedTextLength() <= room) continue;
    line.setAttribute("textLength", room);
    line.setAttribute("lengthAdjust", "spacingAndGlyphs");
  }
}

for (const element of all("[data-classes]")) {
  (element.matches("article") ? element.querySelector("button") : element).addEventListener("click", () => chooseElement(element));
}
for (const button of all("[data-ranks]")) {
  button.addEventListener("click", () => {
    const processes = job.where(linked(button));
    select({title: processes.length ? "" : button.textContent, processes});
  });
}
for (const node of all(".node")) {
  node.addEventListener("keydown", event => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    chooseElement(node);
  });
}
document.addEventListener("keydown", event => {
  if (event.key === "Escape") clear();
  if (event.key === "/" && event.target !== one("#search")) {
    event.preventDefault();
    one("#search").focus();
  }
});
one("#search").addEventListener("input", event => search(event.target.value.trim()));
one("#search").addEventListener("keydown", event => {
  if (event.key !== "Enter") return;
  const result = search(event.target.value.trim());
  if (result?.closest("details")) result.closest("details").open = true;
  result?.scrollIntoView();
});
one("#clear").addEventListener("click", clear);
one("#copy").addEventListener("click", copyVerdict);
one("#copy").addEventListener("blur", event => event.target.textContent === "Copied" && (event.target.textContent = "Copy as text"));
addEventListener("resize", fitLines);
fitLines();

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => map?.draw());
one("#theme").addEventListener("click", () => {
  const {dataset} = document.documentElement, dark = dataset.theme ? dataset.theme === "dark" : prefersDark.matches;
  dataset.theme = dark ? "light" : "dark";
  map?.draw();
});
one("#search").hidden = one("#theme").hidden = one("#copy").hidden = false;
document.body.dataset.ready = "";
