// Appended to a report. It uses the page as a reader would, and leaves what it saw as JSON.
{
  const texts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
  const luminance = (colour) => {
    const [r, g, b] = colour.match(/[\d.]+/g).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const ground = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? ground(node.parentElement) : luminance(colour);
  };
  const contrast = (node) => {
    const pair = [luminance(getComputedStyle(node)[node instanceof SVGElement ? "fill" : "color"]), ground(node)];
    return (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05);
  };
  const rows = [...document.querySelectorAll(".loop")];
  const tree = rows.map((row) => [row.firstChild.textContent, parseInt(row.firstChild.style.paddingLeft)]);
  const first = texts("#chosen")[0];
  const stops = rows.filter((row) => row.tabIndex === 0);
  stops[0]?.focus();
  stops[0]?.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown", bubbles: true }));
  const byArrow = texts("#chosen h2")[0];
  const top = (id) => document.getElementById(id).getBoundingClientRect().top;
  rows.find((row) => row.textContent.includes("smoothed"))?.click();
  const written = [...document.querySelectorAll("main *")].filter((node) => node.firstChild?.nodeType === Node.TEXT_NODE);
  const seen = {
    tree,
    first,
    byArrow,
    tabStops: stops.length,
    shares: texts(".loop > :last-child"),
    more: texts(".more"),
    notes: texts(".note"),
    programs: texts("#programs code"),
    files: texts("#files option"),
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    detailFollows: top("chosen") < top("speed"),
    title: texts("#chosen h2")[0],
    arrows: texts("#graph .dependence"),
    marked: texts(".within"),
    source: texts(".line"),
    points: document.querySelectorAll("circle.measured").length,
    curve: document.querySelector(".predicted")?.points.length,
    cells: texts("#transactions td"),
    foreign: document.querySelectorAll("img, link, [src], [href]").length + performance.getEntriesByType("resource").length,
    ran: "ran" in window,
    dark: ground(document.body) < 0.1,
    contrast: Math.min(...written.filter((node) => node.tagName !== "title").map(contrast)),
  };
  parent.document.body.textContent = `SEEN${JSON.stringify(seen).replace(/[<>&]/g, (c) => "\\u00" + c.charCodeAt(0).toString(16))}SEEN`;
}
