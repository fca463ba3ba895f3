// Starts the language server, and keeps the view and the status item in step with it.

import * as vscode from "vscode";
import { ExecuteCommandRequest, LanguageClient, RevealOutputChannelOn, State } from "vscode-languageclient/node";
import { execute, isC, tuneHere } from "./commands";
import { offer } from "./offer";
import { ask } from "./program";
import { askProgram, changed, makeOffer, type Overview } from "./protocol";
import { Status } from "./status";
import { HotView } from "./view";

const documentSelector = [
  { language: "c", scheme: "file" },
  { language: "c", scheme: "untitled" },
  { language: "cpp", scheme: "file", pattern: "**/*.h" },
];

class Session {
  readonly log = vscode.window.createOutputChannel("parlens");
  readonly status = new Status();
  readonly view = new HotView();
  private client: LanguageClient | undefined;
  private queue: Promise<void> = Promise.resolve();

  constructor(private readonly bundled: string) {}

  /** Restarts happen one after the other, so that two servers never run. */
  restart(): Promise<void> {
    return (this.queue = this.queue.then(() => this.stop()).then(() => this.start()));
  }

  async configure(event: vscode.ConfigurationChangeEvent): Promise<void> {
    if (event.affectsConfiguration("parlens.server")) {
      await this.restart();
    } else if (event.affectsConfiguration("parlens")) {
      const settings = { parlens: vscode.workspace.getConfiguration().get<object>("parlens") };
      await this.client?.sendNotification("workspace/didChangeConfiguration", { settings });
    }
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error: unknown) => {
      this.log.appendLine(`The server did not stop in good order: ${String(error)}`);
    });
  }

  private async start(): Promise<void> {
    const settings = vscode.workspace.getConfiguration("parlens");
    const command = settings.get<string>("server.path") || this.bundled;
    const client: LanguageClient = new LanguageClient(
      "parlens",
      { command, args: ["lsp"] },
      {
        documentSelector,
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationOptions: () => ({
          ...vscode.workspace.getConfiguration().get<object>("parlens"),
          trusted: vscode.workspace.isTrusted,
          extensions: true,
          previews: true,
          hoverShowsDiagnostics: true,
        }),
        middleware: { executeCommand: (name, [given]: unknown[]) => execute(client, this.status, name, given) },
      },
    );
    client.onRequest(askProgram, ask);
    client.onRequest(makeOffer, offer);
    client.onNotification(changed, () => void this.refresh(client));
    client.onDidChangeState(({ newState }) => {
      this.status.setStopped(newState === State.Stopped);
    });
    try {
      await client.start();
      this.client = client;
      await this.refresh(client);
    } catch (error) {
      this.status.setStopped(true);
      void vscode.window.showErrorMessage(
        `parlens: cannot start ${command} (${String(error)}). Check the setting parlens.server.path.`,
      );
    }
  }

  /** Shows the programs of the open C files, and of the workspace's folders. */
  private async refresh(client: LanguageClient): Promise<void> {
    const documents = vscode.workspace.textDocuments.filter((open) => isC(open) && open.uri.scheme === "file");
    const folders = documents.map(({ uri }) => vscode.Uri.joinPath(uri, ".."));
    const places = new Set([...folders, ...(vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri)].map(String));
    const overview = (uri: string): Promise<Overview> =>
      client.sendRequest(ExecuteCommandRequest.type, { command: "parlens.overview", arguments: [{ uri }] }) as Promise<Overview>;
    try {
      // Several places may lie in one project.
      const answers = await Promise.all([...places].map(overview));
      const overviews = [...new Map(answers.map((answer) => [JSON.stringify(answer), answer])).values()];
      this.view.show(overviews);
      this.status.summarise(overviews);
      await vscode.commands.executeCommand("setContext", "parlens.profiled", overviews.some((each) => each.profiled));
    } catch (error) {
      this.log.appendLine(`The view was not refreshed: ${String(error)}`);
    }
  }
}

let session: Session | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const own = (session = new Session(context.asAbsolutePath("bin/parlens")));
  context.subscriptions.push(
    own.log,
    own.status,
    vscode.window.registerTreeDataProvider("parlens.hot", own.view),
    vscode.commands.registerCommand("parlens.restart", () => own.restart()),
    vscode.commands.registerCommand("parlens.tuneHere", () => tuneHere()),
    vscode.commands.registerCommand("parlens.showLog", () => {
      own.log.show();
    }),
    vscode.workspace.onDidGrantWorkspaceTrust(() => own.restart()),
    vscode.workspace.onDidChangeConfiguration((event) => own.configure(event)),
  );
  await vscode.commands.executeCommand("setContext", "parlens.active", true);
  await own.restart();
}

export async function deactivate(): Promise<void> {
  await session?.stop();
}
