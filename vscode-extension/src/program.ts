// Asks how the program is built and run. The server saves the answer in parlens.toml.

import * as vscode from "vscode";
import type { Program, ProgramQuestion } from "./protocol";

const title = "How is the program built and run? (saved in parlens.toml)";

function input(prompt: string, value: string, required: boolean): Thenable<string | undefined> {
  const validateInput = (text: string): string | undefined => (required && !text.trim() ? "Enter a command." : undefined);
  return vscode.window.showInputBox({ title, prompt, value, validateInput, ignoreFocusOut: true });
}

async function listed(files: string[], earlier: string): Promise<Program | null> {
  const args = await input("The program's arguments, if any. Choose an input that runs for a few seconds.", earlier, false);
  return args === undefined ? null : { files, args };
}

async function withCommands(earlier: { build: string; run: string }): Promise<Program | null> {
  const build = await input("The command that builds it. It runs in a copy of the project.", earlier.build, true);
  const run = build && (await input("The command that runs it, such as ./md 1000", earlier.run, true));
  return build && run ? { build, run } : null;
}

export async function ask({ file, build, current }: ProgramQuestion): Promise<Program | null> {
  const ownCommands = current && "run" in current ? current : undefined;
  const ownFiles = current && "files" in current ? current : undefined;
  const commands = {
    label: "Use the project's own commands",
    description: ownCommands?.build ?? build ?? "make, CMake or a script",
    answer: () => withCommands(ownCommands ?? { build: build ?? "make", run: "" }),
  };
  const files = ownFiles?.files ?? (file === null ? [] : [file]);
  if (files.length === 0) {
    return commands.answer();
  }
  const single = {
    label: `Compile ${files.join(" ")}${files.length === 1 ? " alone" : ""}`,
    description: "with -lm and -lpthread",
    answer: () => listed(files, ownFiles?.args ?? ""),
  };
  const choices = ownFiles || (build === null && !ownCommands) ? [single, commands] : [commands, single];
  const choice = await vscode.window.showQuickPick(choices, { title, ignoreFocusOut: true });
  return choice ? choice.answer() : null;
}
