// The status bar item, and the menu that it opens.

import * as vscode from "vscode";
import type { Overview } from "./protocol";

const MENU = "parlens.menu";

async function showMenu(busy: boolean): Promise<void> {
  const running = [
    { label: "$(pulse) Profile", description: "run the program and record its loops", command: "parlens.profile" },
    { label: "$(rocket) Tune", description: "build, check and time each pragma", command: "parlens.tune" },
    { label: "$(clear-all) Profile Afresh", description: "forget the earlier runs first", command: "parlens.profileAfresh" },
    { label: "$(gear) Change How the Program Is Built and Run", command: "parlens.configure" },
  ];
  const cancel = { label: "$(stop) Cancel", command: "parlens.cancel" };
  const choice = await vscode.window.showQuickPick([
    ...(busy ? [cancel] : vscode.workspace.isTrusted ? running : []),
    { label: "$(graph) Show Report", command: "parlens.report" },
    { label: "$(output) Show Log", description: "with the program's output", command: "parlens.showLog" },
    { label: "$(refresh) Restart Server", command: "parlens.restart" },
  ]);
  if (choice) {
    await vscode.commands.executeCommand(choice.command);
  }
}

export class Status implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  private readonly menu = vscode.commands.registerCommand(MENU, () => showMenu(this.job !== undefined));
  private job: string | undefined;
  private summary = "";
  private stopped = false;

  constructor() {
    this.item.name = "parlens";
    this.item.command = MENU;
    this.draw();
    this.item.show();
  }

  setJob(job: string | undefined): void {
    this.job = job;
    this.draw();
  }

  setStopped(stopped: boolean): void {
    this.stopped = stopped;
    this.draw();
  }

  summarise(overviews: Overview[]): void {
    const count = overviews.flatMap(({ loops }) => loops).filter((loop) => loop.recommended).length;
    this.summary = overviews.some(({ stale }) => stale.length > 0)
      ? "profile is stale"
      : overviews.some(({ profiled }) => profiled)
        ? `${count || "no"} loop${count > 1 ? "s" : ""} to parallelise`
        : "not profiled";
    this.draw();
  }

  private draw(): void {
    const [icon, text] = this.stopped
      ? ["error", "stopped"]
      : this.job !== undefined
        ? ["sync~spin", this.job.toLowerCase()]
        : ["pulse", vscode.workspace.isTrusted ? this.summary : "source only"];
    this.item.text = `$(${icon}) parlens${text && ": "}${text}`;
  }

  dispose(): void {
    this.item.dispose();
    this.menu.dispose();
  }
}
