// A user's first minutes in VS Code: walk VSIX HOME FOLDER. tests/editors/main.rs checks the files afterwards.
// PARLENS_SCREENSHOT names a file for the README's picture.

import assert from "node:assert/strict";
import type { Locator, Page } from "playwright-core";
import { withEditor } from "./editor";

/** The editor draws a blank as a no-break space. */
function line(page: Page, pattern: string): Locator {
  return page.locator(".editor-instance .view-line", { hasText: new RegExp(pattern.replaceAll(" ", "\\s")) }).first();
}

function lens(page: Page, title: string): Locator {
  return page.locator(".codelens-decoration a", { hasText: new RegExp(`^${title.replaceAll(" ", "\\s")}$`) });
}

async function open(page: Page, name: string): Promise<void> {
  await page.locator(".explorer-folders-view .monaco-list-row", { hasText: name }).dblclick();
  await page.locator(".tab.active", { hasText: name }).waitFor();
}

async function save(page: Page): Promise<void> {
  await page.locator(".tab.active.dirty").waitFor();
  await page.keyboard.press("Control+s");
  await page.locator(".tab.active:not(.dirty)").waitFor();
}

/** Clicks the light bulb at a word of a line, and then one of its fixes. */
async function fix(page: Page, at: Locator, word: string, title: string): Promise<void> {
  await at.getByText(word, { exact: true }).first().click();
  await page.locator(".lightBulbWidget:visible, .glyph-margin-widgets [class*=lightbulb]:visible").first().click();
  const entry = await page.locator(".action-widget .monaco-list-row", { hasText: title }).boundingBox();
  assert(entry);
  // The menu ignores the pointer until it has moved.
  await page.mouse.move(entry.x + 40, entry.y + entry.height / 2, { steps: 5 });
  await page.mouse.click(entry.x + 40, entry.y + entry.height / 2);
}

async function trust(page: Page): Promise<void> {
  await line(page, "for \\(row.*unknown").waitFor();
  await page.locator(".statusbar-item", { hasText: "parlens: source only" }).waitFor();
  assert.equal(await lens(page, "Profile").count(), 0);
  await page.locator(".statusbar-item", { hasText: "Restricted Mode" }).click();
  await page.locator(".workspace-trust-editor .monaco-button", { hasText: /^Trust/ }).first().click();
  await page.locator(".statusbar-item", { hasText: "parlens: not profiled" }).waitFor();
  await page.locator(".monaco-modal-editor-block .codicon-close").first().click();
}

async function profile(page: Page): Promise<void> {
  await lens(page, "Profile").click();
  await page.locator(".quick-input-list .monaco-list-row", { hasText: "Compile heat.c alone" }).click();
  await page.locator(".quick-input-message", { hasText: "arguments" }).waitFor();
  await page.locator(".quick-input-box input").fill("300");
  await page.keyboard.press("Enter");
  await line(page, "for \\(row.*observed · \\d+% of run").waitFor();
  await line(page, "for \\(int at.*blocked · \\d+% of run").waitFor();
  await page.locator(".statusbar-item", { hasText: "parlens: 1 loop to parallelise" }).waitFor();
  await page.locator(".pane-header", { hasText: "Hot Spots" }).click();
  await page.locator(".monaco-list-row", { hasText: /heat\.c:11.*observed/ }).waitFor();
}

async function hover(page: Page): Promise<void> {
  await line(page, "for \\(row").getByText("for", { exact: true }).hover();
  const card = await page.locator(".monaco-hover:visible", { hasText: "Worth running in parallel" }).innerText();
  assert.equal(card.match(/does\snot\soverlap/g)?.length, 1, card);
}

async function report(page: Page): Promise<void> {
  await page.locator(".statusbar-item", { hasText: "parlens:" }).click();
  await page.locator(".quick-input-list .monaco-list-row", { hasText: "Show Report" }).click();
  await page.frameLocator("iframe.webview").frameLocator("#active-frame").getByText("relax").first().waitFor();
}

async function walk(page: Page): Promise<void> {
  await open(page, "heat.c");
  await trust(page);
  await profile(page);
  await hover(page);
  if (process.env.PARLENS_SCREENSHOT) {
    await page.screenshot({ path: process.env.PARLENS_SCREENSHOT });
  }
  await fix(page, line(page, "for \\(row"), "for", "#pragma omp parallel for");
  await line(page, "for \\(row.*parallel ·").waitFor();
  await save(page);

  await open(page, "stock.c");
  await line(page, "TM_BEGIN.*1 read, 1 write").waitFor();
  await lens(page, "Tune this transaction").waitFor();
  await fix(page, line(page, "return 0"), "return", "TM_END");
  await save(page);
  await report(page);
}

const [vsix, home, folder] = process.argv.slice(2);
assert(vsix && home && folder, "usage: walk VSIX HOME FOLDER");
withEditor(vsix, home, folder, walk).catch((error: unknown) => {
  console.error(error);
  process.exitCode = 1;
});
