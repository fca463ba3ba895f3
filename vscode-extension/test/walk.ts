// A user's first minutes in VS Code: walk VSIX HOME FOLDER. tests/editors/main.rs checks the files afterwards.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { drive } from "./editor";
import { answer, choice, fix, lens, line, open, picture, report, save, status, trust } from "./hands";

async function profile(page: Page): Promise<void> {
  await lens(page, "Profile").click();
  await choice(page, "Compile heat.c alone").click();
  await answer(page, "arguments", "300");
  await line(page, "for \\(row.*observed · \\d+% of run").waitFor();
  await line(page, "for \\(int at.*blocked · \\d+% of run").waitFor();
  await status(page, "parlens: 1 loop to parallelise").waitFor();
  await page.locator(".pane-header", { hasText: "Hot Spots" }).click();
  await page.locator(".monaco-list-row", { hasText: /heat\.c:11.*observed/ }).waitFor();
}

async function hover(page: Page): Promise<void> {
  await line(page, "for \\(row").getByText("for", { exact: true }).hover();
  const card = await page.locator(".monaco-hover:visible", { hasText: "Worth running in parallel" }).innerText();
  assert.equal(card.match(/does\snot\soverlap/g)?.length, 1, card);
}

drive(async (page) => {
  await open(page, "heat.c");
  await line(page, "for \\(row.*unknown").waitFor();
  await status(page, "parlens: source only").waitFor();
  assert.equal(await lens(page, "Profile").count(), 0);
  await trust(page);
  await profile(page);
  await hover(page);
  await picture(page, "vscode");
  await fix(page, line(page, "for \\(row"), "for", "#pragma omp parallel for");
  await line(page, "for \\(row.*parallel ·").waitFor();
  await status(page, "parlens: no loop to parallelise").waitFor();
  await save(page);

  await open(page, "stock.c");
  await line(page, "TM_BEGIN.*1 read, 1 write").waitFor();
  await lens(page, "Tune this transaction").waitFor();
  await fix(page, line(page, "return 0"), "return", "TM_END");
  await save(page);
  await (await report(page)).getByText("relax").first().waitFor();
});
