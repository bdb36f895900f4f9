// Everything from the user's program is put on the page as text, never as markup.
const content = JSON.parse(document.getElementById("content").textContent);
const byId = (id) => document.getElementById(id);
const firstStep = content.steps[0]?.[0] ?? 0;
const lastStep = content.steps.at(-1)?.[0] ?? 0;
const zoom = d3.zoom().scaleExtent([0.05, 8]);
let engine, view, canvas;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function showFindings() {
  content.findings.forEach((finding, number) => {
    const card = element("div", `finding ${finding.severity}`, element("b", "", `${finding.severity}[${finding.rule}] `), finding.message);
    if (finding.location) card.append(element("div", "related", `${finding.location.file}:${finding.location.line}`), quote(finding));
    card.append(element("div", "label", finding.label));
    for (const each of finding.related) card.append(element("div", "related", `${each.file}:${each.line}  ${each.label}`));
    card.append(element("div", "", `Fix: ${finding.fix}`));
    card.tabIndex = 0;
    card.onclick = () => goToFinding(number);
    card.onkeydown = (event) => event.key === "Enter" && goToFinding(number);
    byId("findings").append(card);
  });
}

function quote({ source: [first = "", ...rest], columns }) {
  const letters = [...first];
  const [start, end] = columns ?? [0, 0];
  const part = (from, to) => letters.slice(from, to).join("");
  return element("pre", "", part(0, start).trimStart(), element("mark", "", part(start, end)), [part(end), ...rest].join("\n"));
}

function showCharts() {
  for (const { title, values } of content.chart) {
    const top = Math.max(...values, 1) * 1.1;
    const outline = values.map((value, at) => `V${1 - value / top}H${(at + 1) / values.length}`).join("");
    const figure = d3.select("#chart").append("figure");
    figure.append("figcaption").text(`${title}; steps ${firstStep} to ${lastStep}`);
    const svg = figure.append("svg").attr("viewBox", "0 0 1 1").attr("preserveAspectRatio", "none");
    svg.append("path").attr("d", `M0,1${outline}V1Z`);
    svg.append("line").attr("y2", 1);
    svg.on("click", (event) => showStep(firstStep + Math.floor(d3.pointer(event)[0] * content.steps.length)));
  }
}

function showStep(index) {
  const position = Math.min(Math.max(index - firstStep, 0), content.steps.length - 1);
  const [step, nodes, bytes, number] = content.steps[position] ?? [0, 0, 0, 0];
  byId("step").value = byId("slider").value = step;
  const at = (position + 0.5) / content.steps.length;
  d3.selectAll("#chart line").attr("x1", at).attr("x2", at);
  view = content.views[number];
  if (view) return draw(), fit();
  const text = `Step ${step} has ${nodes} nodes and ${bytes} saved bytes. To draw it: graphlens graph --step ${step} -o step.svg`;
  byId("graph").replaceChildren(element("p", "", step ? text : "There is no graph."));
}

// Graphviz's HTML-like labels arrive between angle brackets.
function attributes(look, id) {
  const label = look.label ? { label: { html: look.label.slice(1, -1) } } : {};
  return { ...look, ...label, ...(id ? { id } : {}) };
}

function describe() {
  const top = { nodes: [], edges: [], subgraphs: [] };
  const clusters = new Map();
  const boxId = (path) => `box${Object.keys(view.boxes).indexOf(path)}`;
  const shownAs = view.items.map((item, index) => {
    let parent = top;
    for (const path of item.boxes) {
      const box = view.boxes[path];
      if (!box.open) {
        parent.nodes.push({ name: boxId(path), attributes: attributes(box.look, boxId(path)) });
        return boxId(path);
      }
      if (!clusters.has(path)) {
        const graphAttributes = attributes({ ...content.defaults.cluster, label: box.label }, boxId(path));
        clusters.set(path, { name: `cluster_${boxId(path)}`, graphAttributes, nodes: [], subgraphs: [] });
        parent.subgraphs.push(clusters.get(path));
      }
      parent = clusters.get(path);
    }
    const name = `item${index}`;
    parent.nodes.push({ name, attributes: attributes(item.look, name) });
    return name;
  });
  const edges = new Map(view.edges.map(([source, target, look]) => [`${shownAs[source]} ${shownAs[target]}`, look]));
  for (const [ends, look] of edges) {
    const [tail, head] = ends.split(" ");
    if (tail !== head) top.edges.push({ tail, head, attributes: attributes(look) });
  }
  const { graph, node, edge } = content.defaults;
  return { ...top, graphAttributes: attributes({ ...graph, label: view.heading }), nodeAttributes: node, edgeAttributes: edge };
}

function draw() {
  const before = canvas && d3.zoomTransform(canvas.node());
  const picture = engine.renderSVGElement(describe());
  byId("graph").replaceChildren();
  canvas = d3.select("#graph").append("svg");
  const layer = canvas.append("g");
  layer.node().append(...picture.children);
  canvas.call(zoom.on("zoom", (event) => layer.attr("transform", event.transform))).on("dblclick.zoom", null);
  if (before) canvas.call(zoom.transform, before);
  view.items.forEach((_, index) => byId(`item${index}`)?.addEventListener("click", () => select(index)));
  Object.values(view.boxes).forEach((box, number) =>
    byId(`box${number}`)?.addEventListener("click", () => {
      box.open = !box.open;
      draw();
      centre(byId(`box${number}`));
    }),
  );
}

function fit() {
  if (!view) return;
  const drawing = canvas.select("g").node().getBBox();
  const { clientWidth: width, clientHeight: height } = byId("graph");
  const scale = Math.min(width / drawing.width, Math.max(height / drawing.height, 0.7), 1.4);
  canvas.call(zoom.transform, d3.zoomIdentity.translate((width - drawing.width * scale) / 2, 0).scale(scale));
}

function centre(node) {
  const [inner, outer] = [node, byId("graph")].map((each) => each.getBoundingClientRect());
  const { k } = d3.zoomTransform(canvas.node());
  const down = outer.y + outer.height / 2 - inner.y - Math.min(inner.height, outer.height * 0.9) / 2;
  canvas.call(zoom.translateBy, (outer.x + outer.width / 2 - inner.x - inner.width / 2) / k, down / k);
}

function select(index) {
  const item = view.items[index];
  d3.selectAll("#graph .selected").classed("selected", false);
  byId(`item${index}`).classList.add("selected");
  const saved = item.saved.length ? item.saved.map((each) => `saves ${each}`) : ["saves nothing"];
  byId("details").replaceChildren(element("b", "", item.name), ...[item.line, ...saved].map((line) => element("code", "", line)));
}

function reveal(index) {
  for (const path of view.items[index].boxes) view.boxes[path].open = true;
  draw();
  select(index);
  centre(byId(`item${index}`));
}

function goToFinding(number) {
  showStep(content.findings[number].step ?? Number(byId("step").value));
  const index = view?.items.findLastIndex((item) => item.findings.includes(number)) ?? -1;
  if (index >= 0) reveal(index);
}

let nextMatch = 0;
function search() {
  const words = byId("search").value.toLowerCase();
  const isMatch = (item) => words && `${item.name} ${item.line}`.toLowerCase().includes(words);
  const matches = view?.items.flatMap((item, index) => (isMatch(item) ? [index] : [])) ?? [];
  if (matches.length) reveal(matches[nextMatch % matches.length]);
  d3.selectAll("#graph .match").classed("match", false);
  for (const index of matches) byId(`item${index}`)?.classList.add("match");
  byId("status").textContent = matches.length ? `${(nextMatch++ % matches.length) + 1} of ${matches.length}` : words && "no match";
}

showFindings();
showCharts();
byId("overview").textContent = content.overview;
Viz.instance().then((instance) => {
  engine = instance;
  for (const input of [byId("step"), byId("slider")]) {
    Object.assign(input, { min: firstStep, max: lastStep, onchange: () => showStep(Number(input.value)) });
  }
  byId("search").oninput = () => ((nextMatch = 0), search());
  byId("search").onkeydown = (event) => event.key === "Enter" && search();
  byId("fit").onclick = fit;
  showStep(content.first ?? 0);
  document.body.dataset.ready = "yes";
});
