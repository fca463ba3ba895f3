// What the server says beyond the Language Server Protocol. docs/editors.md describes each message.

import { NotificationType, type Range, RequestType } from "vscode-languageclient/node";

/** A command's argument: a file or folder of the project, and for tuning perhaps a line. */
export interface Target {
  uri: string;
  line?: number;
}

export interface ProgramQuestion {
  file: string | null;
  build: string | null;
  current?: Program;
}

export type Program = { files: string[]; args: string } | { build: string; run: string };

export interface Item {
  uri: string;
  range: Range;
  function: string;
  label: string;
  detail: string;
  verdict?: "proven" | "observed" | "unknown" | "blocked";
  recommended?: boolean;
}

export interface Overview {
  loops: Item[];
  transactions: Item[];
  /** The loops that have changed since they were profiled. */
  stale: Item[];
  profiled: boolean;
}

export interface Offer {
  message: string;
  files: { uri: string; text: string }[];
}

export const askProgram = new RequestType<ProgramQuestion, Program | null, void>("parlens/program");
export const makeOffer = new RequestType<Offer, boolean, void>("parlens/offer");
export const changed = new NotificationType<null>("parlens/changed");
