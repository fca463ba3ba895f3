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
  rows.find((row) => row.textContent.includes("smoothed"))?.click();
  const written = [...document.querySelectorAll("main *")].filter((node) => node.firstChild?.nodeType === Node.TEXT_NODE);
  const seen = {
    tree,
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
  document.body.textContent = `SEEN${JSON.stringify(seen).replace(/[<>&]/g, (c) => "\\u00" + c.charCodeAt(0).toString(16))}SEEN`;
}
