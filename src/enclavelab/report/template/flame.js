// Zoom, search and the filter of a flame graph. Vega draws it: see flame.py for its signals.
// This follows page.js in one script. Names only ever go into the page as textContent.

const TIME_UNITS = [["s", 1], ["ms", 1e-3], ["µs", 1e-6], ["ns", 1e-9]];

function timeText(seconds) {
  const [unit, size] = TIME_UNITS.find(([, size]) => seconds >= size) ?? TIME_UNITS.at(-1);
  return `${Number((seconds / size).toPrecision(3))} ${unit}`;
}

async function explore(figure) {
  const spec = JSON.parse(figure.querySelector("script").textContent);
  const [live, search, causes, reset, about, matches] = [
    ".live", "input", "select", "button", ".about", ".matches",
  ].map((part) => figure.querySelector(part));
  const config = { ...OPTIONS, mode: "vega" };
  const { view } = await vegaEmbed(live.appendChild(document.createElement("div")), spec, config);
  const boxes = [...view.data("tree")].sort((one, other) => one.id - other.id);
  const [root] = boxes;
  const callees = boxes.map(() => []);
  for (const box of boxes.slice(1)) callees[box.parent].push(box);

  let [zoom, chosen, found] = [root, root, []];
  let queue = Promise.resolve();
  const share = (box) => box.x1 - box.x0;
  const inside = (box, outer) => box === outer || (box !== root && inside(boxes[box.parent], outer));
  const called = (box) => callees[box.id].filter((each) => share(each) > 0);
  const costliest = (some) => [...some].sort((one, other) => share(other) - share(one));

  function cost(part) {
    const seconds = boxes.reduce((sum, box) => sum + box.seconds, 0) * part;
    const cause = causes.selectedIndex ? ` by ${causes.selectedOptions[0].text}` : "";
    return `${timeText(seconds)}, ${(100 * part).toFixed(1)}% of the time added${cause}`;
  }

  function describe(box) {
    about.textContent = `${box.name}${box.where && ` (${box.where})`}: ${cost(share(box))}`;
  }

  async function draw() {
    const query = search.value.trim().toLowerCase();
    await view.signal("cause", causes.selectedIndex - 1).signal("query", query).runAsync();
    while (zoom !== root && !share(zoom)) zoom = boxes[zoom.parent];
    while (chosen !== root && !share(chosen)) chosen = boxes[chosen.parent];
    await view
      .signal("zoom", zoom.id)
      .signal("chosen", chosen.id)
      .signal("rows", Infinity)
      .width((live.clientWidth || figure.clientWidth || spec.width) - 2)
      .runAsync();

    const all = boxes.filter((box) => box.found && share(box) > 0);
    const isWithin = (box) => box !== root && (box.found || isWithin(boxes[box.parent]));
    const outermost = all.filter((box) => !isWithin(boxes[box.parent]));
    const part = outermost.reduce((sum, box) => sum + share(box), 0);
    found = costliest(all);
    const count = `${all.length} ${all.length === 1 ? "match" : "matches"}`;
    matches.textContent = !query ? "" : all.length ? `${count}: ${cost(part)}` : "No match";
    describe(chosen);
    figure.classList.add("drawn");
  }

  const redraw = () => (queue = queue.then(draw));

  // Each change waits for the last to be drawn, since it starts from the boxes' places.
  function change(action) {
    queue = queue.then(action);
    redraw().then(() => live.querySelector(".outline path")?.scrollIntoView({ block: "nearest" }));
  }

  function choose(box = chosen) {
    chosen = box;
    if (!inside(chosen, zoom) && !inside(zoom, chosen)) zoom = chosen;
    // One that is too narrow to see is brought into view.
    if (share(chosen) / share(zoom) < 0.02) zoom = chosen;
  }

  function beside(step) {
    const row = boxes.filter((box) => box.depth === chosen.depth && share(box) > 0);
    row.sort((one, other) => one.x0 - other.x0);
    return row[row.indexOf(chosen) + step];
  }

  const keys = {
    ArrowUp: () => choose(boxes[chosen.parent]),
    ArrowDown: () => choose(costliest(called(chosen))[0]),
    ArrowLeft: () => choose(beside(-1)),
    ArrowRight: () => choose(beside(1)),
    Enter: () => (zoom = chosen),
    Escape: () => (zoom = chosen = root),
  };
  live.addEventListener("keydown", (event) => {
    if (!keys[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    change(keys[event.key]);
  });
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    change(() => found.length && (zoom = chosen = found[(found.indexOf(chosen) + 1) % found.length]));
  });
  search.addEventListener("input", redraw);
  causes.addEventListener("change", redraw);
  reset.addEventListener("click", () => change(keys.Escape));
  const boxOf = (item) => boxes[item?.datum?.id];
  view.addEventListener("click", (_, item) => {
    if (boxOf(item)) change(() => (zoom = chosen = boxOf(item)));
  });
  view.addEventListener("pointermove", (_, item) => describe(boxOf(item) ?? chosen));
  live.addEventListener("pointerleave", () => describe(chosen));

  let width;
  new ResizeObserver(() => {
    if (live.clientWidth !== width) setTimeout(redraw);
    width = live.clientWidth;
  }).observe(live);
  redraw();
}

document.querySelectorAll("figure.flame").forEach(explore);
