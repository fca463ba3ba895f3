// What a user sees and does in the window.

import assert from "node:assert/strict";
import * as path from "node:path";
import type { FrameLocator, Locator, Page } from "playwright-core";

/** The editor draws a blank as a no-break space. */
export function line(page: Page, pattern: string): Locator {
  return page.locator(".editor-instance .view-line", { hasText: new RegExp(pattern.replaceAll(" ", "\\s")) }).first();
}

export function lens(page: Page, title: string): Locator {
  return page.locator(".codelens-decoration a:visible", { hasText: new RegExp(`^${title.replaceAll(" ", "\\s")}$`) });
}

export function status(page: Page, text: string): Locator {
  return page.locator(".statusbar-item", { hasText: text });
}

export function toast(page: Page, text: string | RegExp): Locator {
  return page.locator(".notification-toast", { hasText: text }).first();
}

/** Only three messages show at a time. */
export async function clearToasts(page: Page): Promise<void> {
  await page.keyboard.press("F1");
  await page.locator(".quick-input-box input").fill(">Clear All Notifications");
  await choice(page, "Clear All Notifications").click();
  await page.locator(".notification-toast").first().waitFor({ state: "detached" });
}

export function choice(page: Page, text: string): Locator {
  return page.locator(".quick-input-list .monaco-list-row", { hasText: text }).first();
}

/** Replaces the text of the input box that has this prompt, and gives what was there. */
export async function answer(page: Page, prompt: string, text: string): Promise<string> {
  await page.locator(".quick-input-message", { hasText: prompt }).waitFor();
  const box = page.locator(".quick-input-box input");
  const offered = await box.inputValue();
  await box.fill(text);
  await page.keyboard.press("Enter");
  return offered;
}

export async function open(page: Page, name: string): Promise<void> {
  await page.locator(".explorer-folders-view .monaco-list-row", { hasText: name }).dblclick();
  await page.locator(".tab.active", { hasText: name }).waitFor();
}

export async function save(page: Page): Promise<void> {
  await page.locator(".tab.active.dirty").waitFor();
  await page.keyboard.press("Control+s");
  await page.locator(".tab.active:not(.dirty)").waitFor();
}

/** Replaces a word of a line by typing. */
export async function retype(page: Page, at: Locator, word: string, text: string): Promise<void> {
  // A word need not be an element of its own.
  const middle = await at.evaluate((row, wanted) => {
    const texts = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      const start = texts.currentNode.textContent?.indexOf(wanted) ?? -1;
      if (start >= 0) {
        const range = document.createRange();
        range.setStart(texts.currentNode, start);
        range.setEnd(texts.currentNode, start + wanted.length);
        const { x, y, width, height } = range.getBoundingClientRect();
        return { x: x + width / 2, y: y + height / 2 };
      }
    }
    return undefined;
  }, word);
  assert(middle, `the line has no ${word}`);
  await page.mouse.dblclick(middle.x, middle.y);
  await page.keyboard.insertText(text);
}

/** Clicks the light bulb at a word of a line, and then one of its fixes. */
export async function fix(page: Page, at: Locator, word: string, title: string): Promise<void> {
  await at.getByText(word, { exact: true }).first().click();
  await page.locator(".lightBulbWidget:visible, .glyph-margin-widgets [class*=lightbulb]:visible").first().click();
  const entry = await page.locator(".action-widget .monaco-list-row", { hasText: title }).boundingBox();
  assert(entry);
  // The menu ignores the pointer until it has moved.
  await page.mouse.move(entry.x + 40, entry.y + entry.height / 2, { steps: 5 });
  await page.mouse.click(entry.x + 40, entry.y + entry.height / 2);
}

export async function trust(page: Page): Promise<void> {
  await status(page, "Restricted Mode").click();
  await page.locator(".workspace-trust-editor .monaco-button", { hasText: /^Trust/ }).first().click();
  await status(page, "parlens: not profiled").waitFor();
  await page.locator(".monaco-modal-editor-block .codicon-close").first().click();
}

export async function report(page: Page): Promise<FrameLocator> {
  await status(page, "parlens:").click();
  await choice(page, "Show Report").click();
  return page.frameLocator("iframe.webview").frameLocator("#active-frame");
}

/** Saves a picture of the window, if PARLENS_SCREENSHOTS names a folder for them. */
export async function picture(page: Page, name: string): Promise<void> {
  if (process.env.PARLENS_SCREENSHOTS) {
    await page.screenshot({ path: path.join(process.env.PARLENS_SCREENSHOTS, `${name}.png`) });
  }
}
