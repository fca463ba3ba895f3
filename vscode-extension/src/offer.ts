// Shows the edits that tuning has kept as diffs, and asks whether to apply them. The question waits for its answer.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Offer } from "./protocol";

const SCHEME = "parlens-tuned";

function isPreview(tab: vscode.Tab): boolean {
  return tab.input instanceof vscode.TabInputTextDiff && tab.input.modified.scheme === SCHEME;
}

export async function offer({ message, files }: Offer): Promise<boolean> {
  const previews = files.map(({ uri, text }) => {
    const original = vscode.Uri.parse(uri);
    // VS Code remembers a document's text by its address, so each offer has its own.
    return { original, tuned: original.with({ scheme: SCHEME, query: String(Date.now()) }), text };
  });
  const provider = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: (uri) => previews.find(({ tuned }) => tuned.path === uri.path)?.text,
  });
  try {
    for (const { original, tuned } of previews) {
      await vscode.commands.executeCommand("vscode.diff", original, tuned, `${path.basename(original.path)}, tuned`, { preview: false });
    }
    const [result, ...conditions] = message.split(/(?<=\.) (?=\S)/);
    const apply = { label: "$(check) Apply", description: "the edits shown" };
    const notes = conditions.map((label) => ({ label: "$(info)", description: label, alwaysShow: true }));
    const choices: vscode.QuickPickItem[] = [apply, { label: "$(close) Discard" }];
    for (;;) {
      const picked = await vscode.window.showQuickPick([...choices, ...notes], { title: result, ignoreFocusOut: true });
      if (!picked || choices.includes(picked)) {
        return picked === apply;
      }
    }
  } finally {
    await vscode.window.tabGroups.close(vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs).filter(isPreview));
    provider.dispose();
  }
}
