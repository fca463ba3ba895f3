// Asks how the program is built and run. The server saves the answer in parlens.toml.

import * as vscode from "vscode";
import type { Program, ProgramQuestion } from "./protocol";

const title = "How is the program built and run? (saved in parlens.toml)";

function input(prompt: string, value: string, required: boolean): Thenable<string | undefined> {
  const validateInput = (text: string): string | undefined => (required && !text.trim() ? "Enter a command." : undefined);
  return vscode.window.showInputBox({ title, prompt, value, validateInput, ignoreFocusOut: true });
}

async function alone(file: string): Promise<Program | null> {
  const args = await input("The program's arguments, if any. Choose an input that runs for a few seconds.", "", false);
  return args === undefined ? null : { files: [file], args };
}

async function withCommands(suggestion: string): Promise<Program | null> {
  const build = await input("The command that builds it. It runs in a copy of the project.", suggestion, true);
  const run = build && (await input("The command that runs it, such as ./md 1000", "", true));
  return build && run ? { build, run } : null;
}

export async function ask({ file, build }: ProgramQuestion): Promise<Program | null> {
  const commands = {
    label: "Use the project's own commands",
    description: build ?? "make, CMake or a script",
    answer: () => withCommands(build ?? "make"),
  };
  if (file === null) {
    return commands.answer();
  }
  const single = { label: `Compile ${file} alone`, description: "with -lm and -lpthread", answer: () => alone(file) };
  const choices = build === null ? [single, commands] : [commands, single];
  const choice = await vscode.window.showQuickPick(choices, { title, ignoreFocusOut: true });
  return choice ? choice.answer() : null;
}
