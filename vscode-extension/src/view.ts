// The side view of a program's hot loops and its transactions.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Item, Overview } from "./protocol";

function icon(item: Item): vscode.ThemeIcon {
  switch (item.recommended ? "proven" : item.verdict) {
    case undefined:
      return new vscode.ThemeIcon("arrow-swap");
    case "blocked":
      return new vscode.ThemeIcon("circle-slash");
    case "unknown":
      return new vscode.ThemeIcon("question");
    default:
      return item.recommended
        ? new vscode.ThemeIcon("rocket", new vscode.ThemeColor("charts.green"))
        : new vscode.ThemeIcon("check");
  }
}

export class HotView implements vscode.TreeDataProvider<Item> {
  private readonly changes = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changes.event;
  private items: Item[] = [];
  private stale = new Set<Item>();

  show(overviews: Overview[]): void {
    this.items = overviews.flatMap(({ stale, loops, transactions }) => [...stale, ...loops, ...transactions]);
    this.stale = new Set(overviews.flatMap(({ stale }) => stale));
    this.changes.fire(undefined);
  }

  getChildren(parent?: Item): Item[] {
    return parent ? [] : this.items;
  }

  getTreeItem(item: Item): vscode.TreeItem {
    const uri = vscode.Uri.parse(item.uri);
    const { line, character } = item.range.start;
    const selection = new vscode.Range(line, character, line, character);
    const row = new vscode.TreeItem(`${path.basename(uri.path)}:${line + 1}`);
    row.description = item.label;
    const isStale = this.stale.has(item);
    row.tooltip = new vscode.MarkdownString(isStale ? item.detail : `In \`${item.function}\`: ${item.label}\n\n${item.detail}`);
    row.iconPath = isStale ? new vscode.ThemeIcon("history") : icon(item);
    row.command = { title: "Open", command: "vscode.open", arguments: [uri, { selection }] };
    return row;
  }
}
