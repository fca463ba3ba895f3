// Runs the server's commands: finds their target, saves the files, and shows progress and failure.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { ExecuteCommandRequest, type LanguageClient, ResponseError, WorkDoneProgress } from "vscode-languageclient/node";
import type { Target } from "./protocol";
import { showReport } from "./report";
import type { Status } from "./status";

/** VS Code takes a header for C++. */
export function isC(document: vscode.TextDocument): boolean {
  return document.languageId === "c" || (document.languageId === "cpp" && document.fileName.endsWith(".h"));
}

/** What a lens has named, or else the C file in sight, or else a folder of the workspace. */
async function targetOf(given: unknown): Promise<Target | undefined> {
  if (typeof given === "object" && given !== null && "uri" in given && typeof given.uri === "string") {
    return { uri: given.uri, line: "line" in given && typeof given.line === "number" ? given.line : undefined };
  }
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
  const folders = vscode.workspace.workspaceFolders ?? [];
  const place =
    editors.find((editor) => editor && isC(editor.document))?.document ??
    (folders.length > 1 ? await vscode.window.showWorkspaceFolderPick() : folders[0]);
  if (!place && folders.length === 0) {
    throw new Error("open a C file first");
  }
  return place && { uri: place.uri.toString() };
}

/** Shows the progress that comes with a token, with a button to cancel, until it ends or is disposed. */
function follow(client: LanguageClient, token: string, status: Status): vscode.Disposable {
  let shown: vscode.Progress<{ message?: string }> | undefined;
  let end: (() => void) | undefined;
  const listener = client.onProgress(WorkDoneProgress.type, token, (step) => {
    if (step.kind === "begin") {
      status.setJob(step.title);
      const ended = new Promise<void>((resolve) => (end = resolve)).then(() => {
        status.setJob(undefined);
      });
      const options = { location: vscode.ProgressLocation.Notification, title: step.title, cancellable: true };
      void vscode.window.withProgress(options, (progress, cancellation) => {
        shown = progress;
        cancellation.onCancellationRequested(() => client.sendNotification("window/workDoneProgress/cancel", { token }));
        return ended;
      });
    } else if (step.kind === "report") {
      shown?.report({ message: step.message });
    } else {
      end?.();
    }
  });
  return new vscode.Disposable(() => {
    listener.dispose();
    end?.();
  });
}

/** Shows why a command failed. If the program did, the user can change its commands and have it tried again. */
async function tellFailure(client: LanguageClient, error: unknown, command: string, target: Target | null | undefined): Promise<void> {
  const message = error instanceof Error ? error.message : String(error);
  const isProgram = error instanceof ResponseError && Boolean(error.data) && command !== "parlens.report";
  const picked = await vscode.window.showErrorMessage(`parlens: ${message}`, "Show Log", ...(isProgram ? ["Change Command"] : []));
  if (picked === "Show Log") {
    client.outputChannel.show();
  } else if (picked && (await vscode.commands.executeCommand<{ saved: boolean } | null>("parlens.configure", target))?.saved) {
    await vscode.commands.executeCommand(command, target);
  }
}

export async function execute(client: LanguageClient, status: Status, command: string, given: unknown): Promise<unknown> {
  const workDoneToken = randomUUID();
  const progress = follow(client, workDoneToken, status);
  let target: Target | null | undefined;
  try {
    target = command === "parlens.cancel" ? null : await targetOf(given);
    if (target === undefined) {
      return null;
    }
    if (["parlens.profile", "parlens.profileAfresh", "parlens.tune", "parlens.configure"].includes(command)) {
      await vscode.workspace.saveAll(false);
    }
    const params = { command, arguments: target ? [target] : [], workDoneToken };
    const result: unknown = await client.sendRequest(ExecuteCommandRequest.type, params);
    if (typeof result === "object" && result !== null && "path" in result && typeof result.path === "string") {
      await showReport(result.path);
    }
    return result;
  } catch (error) {
    void tellFailure(client, error, command, target);
    return null;
  } finally {
    progress.dispose();
  }
}

export async function tuneHere(editor = vscode.window.activeTextEditor): Promise<void> {
  const target = editor && { uri: editor.document.uri.toString(), line: editor.selection.active.line };
  await (target
    ? vscode.commands.executeCommand("parlens.tune", target)
    : vscode.window.showErrorMessage("parlens: put the cursor in a loop or a transaction first"));
}
