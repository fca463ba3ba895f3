// Shows the HTML report in a panel. The page holds all that it needs, and may load nothing.

import { readFile } from "node:fs/promises";
import * as vscode from "vscode";

let panel: vscode.WebviewPanel | undefined;

export async function showReport(path: string): Promise<void> {
  const html = await readFile(path, "utf8");
  if (!panel) {
    const options = { enableScripts: true, enableFindWidget: true, localResourceRoots: [] };
    panel = vscode.window.createWebviewPanel("parlens.report", "parlens report", vscode.ViewColumn.Active, options);
    panel.onDidDispose(() => (panel = undefined));
  }
  panel.webview.html = html;
  panel.reveal();
}
