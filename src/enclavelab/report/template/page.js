// Puts a live chart, with tooltips and at the page's width, in the place of each picture.

// Each choice here keeps to the page's Content-Security-Policy: no eval, and no new style sheet.
const OPTIONS = {
  ast: true,
  actions: false,
  renderer: "svg",
  defaultStyle: false,
  tooltip: { disableDefaultStyle: true },
};

function follow(figure) {
  const spec = JSON.parse(figure.querySelector("script").textContent);
  let width, drawn;
  let queue = Promise.resolve();

  async function draw() {
    if (!figure.clientWidth || figure.clientWidth === width) return;
    width = spec.width = spec.params[0].value = figure.clientWidth;
    drawn?.finalize();
    drawn = await vegaEmbed(figure.querySelector(".live"), structuredClone(spec), OPTIONS);
    figure.classList.add("drawn");
  }

  new ResizeObserver(() => setTimeout(() => (queue = queue.then(draw)))).observe(figure);
}

document.querySelectorAll("figure.chart:not(.flame)").forEach(follow);
