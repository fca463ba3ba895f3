// A day on which things go wrong, in VS Code: mishaps VSIX HOME FOLDER. tests/editors/main.rs writes the programs.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { drive } from "./editor";
import { answer, choice, clearToasts, lens, line, open, picture, report, retype, save, status, toast, trust } from "./hands";

async function failedBuild(page: Page): Promise<void> {
  await lens(page, "Profile").click();
  await toast(page, /shift\.c:\d+:\d+: error: .*typo/).waitFor();
  await picture(page, "failed-build");
  await retype(page, line(page, "return typo"), "typo", "0");
  await save(page);
}

async function wrongCommandAndCancel(page: Page): Promise<void> {
  // The editor draws its lenses anew after a save, and drops a click that lands meanwhile.
  const failure = toast(page, /shfit: not found/);
  await lens(page, "Profile").click();
  await failure.waitFor({ timeout: 20_000 }).catch(() => lens(page, "Profile").click());
  await failure.getByRole("button", { name: "Change Command" }).click();
  await choice(page, "own commands").click();
  assert.equal(await answer(page, "builds it", "make shift"), "make shift");
  assert.equal(await answer(page, "runs it", "./shift && sleep 600"), "./shfit");
  await toast(page, "running the program").getByRole("button", { name: "Cancel" }).click();
  await toast(page, "Profiling was cancelled").waitFor();
  await clearToasts(page);
  await status(page, "parlens:").click();
  await choice(page, "Change How").click();
  await choice(page, "own commands").click();
  await answer(page, "builds it", "make shift");
  await answer(page, "runs it", "./shift");
  await toast(page, "saved in parlens.toml").waitFor();
  await lens(page, "Profile").click();
  await toast(page, "2 loops ran").waitFor();
  await line(page, "for \\(int i.*blocked · \\d+% of run").waitFor();
}

async function mendedDependence(page: Page): Promise<void> {
  await retype(page, line(page, "shift\\(N, same"), "same", "other");
  await save(page);
  await clearToasts(page);
  await lens(page, "Profile again").click();
  await toast(page, "2 loops ran").waitFor();
  await line(page, "for \\(int i.*observed · \\d+% of run").waitFor();
}

async function staleViews(page: Page): Promise<void> {
  await page.locator(".pane-header", { hasText: "Hot Spots" }).click();
  await page.locator(".monaco-list-row", { hasText: /shift\.c:\d+.*observed/ }).waitFor();
  await retype(page, line(page, "to\\[i\\] ="), "3", "4");
  await page.locator(".monaco-list-row", { hasText: /shift\.c:\d+.*changed since it was profiled/ }).waitFor();
  await status(page, "parlens: profile is stale").waitFor();
  await line(page, "for \\(int i").getByText("for", { exact: true }).hover();
  const card = await page.locator(".monaco-hover:visible", { hasText: "Not known" }).innerText();
  assert(/run\sProfile\sagain/.test(card) && !card.includes("parlens profile"), card);
  await picture(page, "stale");
  await save(page);
}

async function linksOfAColdLoop(page: Page): Promise<void> {
  await line(page, "for \\(int k").getByText("for", { exact: true }).hover();
  const link = page.locator(".monaco-hover:visible a", { hasText: /shift\.c:14/ }).first();
  await link.waitFor();
  await picture(page, "links");
  await link.click();
  await status(page, "Ln 14,").waitFor();
}

/** The second program of the folder is asked for, and its gain is previewed, waited on and accepted. */
async function secondProgramGains(page: Page): Promise<void> {
  await clearToasts(page);
  await open(page, "gain.c");
  await lens(page, "Tune").click();
  await choice(page, "Compile gain.c alone").click();
  await answer(page, "arguments", "");
  await page.locator(".quick-input-title", { hasText: "1 edit kept" }).waitFor();
  await page.locator(".monaco-diff-editor .view-line", { hasText: /pragma\somp\sparallel/ }).first().waitFor();
  await page.locator(".monaco-diff-editor").click({ position: { x: 600, y: 500 } });
  await picture(page, "offer");
  await choice(page, "Apply").click();
  await line(page, "for \\(int row.*parallel · .*measured").waitFor();
  await line(page, "for \\(int at.*in parallel code").waitFor();
  await save(page);
}

async function ownLibrary(page: Page): Promise<void> {
  await open(page, "count.c");
  await lens(page, "Tune this transaction").click();
  await choice(page, "own commands").click();
  await answer(page, "builds it", "make count");
  await answer(page, "runs it", "./count");
  await page.locator(".quick-input-title", { hasText: "own STM library" }).waitFor();
  await choice(page, "Discard").click();
  await toast(page, "nothing was applied").waitFor();
  await line(page, "TM_BEGIN.*1 read, 1 write · size \\d+, target [\\d,]+ · \\d+% abort").waitFor();
  await picture(page, "transaction");
}

async function darkReport(page: Page): Promise<void> {
  // The system is light, and the editor's theme stays dark.
  await page.emulateMedia({ colorScheme: "light" });
  const frame = await report(page);
  await frame.getByText(/Batch .* kept, measured .* own STM library/).first().waitFor();
  const ground = await frame.locator("section").first().evaluate((node) => getComputedStyle(node).backgroundColor);
  assert(ground.match(/\d+/g)?.slice(0, 3).every((part) => Number(part) < 64), ground);
  await picture(page, "report");
}

drive(async (page) => {
  await open(page, "shift.c");
  await status(page, "parlens: source only").waitFor();
  await trust(page);
  const steps = [linksOfAColdLoop, failedBuild, wrongCommandAndCancel, mendedDependence, staleViews, secondProgramGains, ownLibrary, darkReport];
  for (const step of steps) {
    await step(page);
  }
});
