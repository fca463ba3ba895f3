// Starts VS Code, as code-server in Chromium, with the packaged extension installed.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import * as path from "node:path";
import { chromium, type Page } from "playwright-core";

const settings = {
  "workbench.startupEditor": "none",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "editor.hover.above": false,
  "editor.minimap.enabled": false,
  "editor.stickyScroll.enabled": false,
  "files.autoSave": "off",
  "security.workspace.trust.startupPrompt": "never",
};
const serving = "--auth none --bind-addr 127.0.0.1:0 --disable-telemetry --disable-update-check".split(" ");
const quiet = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update".split(" ");

/** Runs `use` on a window that shows `folder`. Everything that VS Code stores goes below `home`. */
async function withEditor(vsix: string, home: string, folder: string, use: (page: Page) => Promise<void>): Promise<void> {
  const [data, config, cache] = ["data", "config", "cache"].map((name) => path.join(home, name));
  const env = { ...process.env, XDG_DATA_HOME: data, XDG_CONFIG_HOME: config, XDG_CACHE_HOME: cache, EXTENSIONS_GALLERY: "{}" };
  const user = path.join(home, "data/code-server/User");
  mkdirSync(user, { recursive: true });
  writeFileSync(path.join(user, "settings.json"), JSON.stringify(settings));
  const extensions = ["--extensions-dir", path.join(home, "extensions")];
  execFileSync("code-server", [...extensions, "--install-extension", vsix], { env });

  const executablePath = execFileSync("sh", ["-c", 'command -v "${CHROMIUM:-chromium}"'], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: quiet });
  const server = spawn("code-server", [...extensions, ...serving], { env, detached: true, stdio: ["ignore", "pipe", "inherit"] });
  try {
    const address = await new Promise<string>((resolve, reject) => {
      server.stdout.on("data", (text: Buffer) => {
        /http:\/\/127\.0\.0\.1:\d+/.exec(text.toString())?.forEach(resolve);
      });
      server.on("exit", () => {
        reject(new Error("code-server ended before it served"));
      });
    });
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, colorScheme: "dark" });
    page.setDefaultTimeout(Number(process.env.PARLENS_PATIENCE ?? 90) * 1000);
    await page.goto(`${address}/?folder=${encodeURIComponent(folder)}`);
    await use(page).catch(async (error: unknown) => {
      const picture = path.join(__dirname, `${path.basename(process.argv[1] ?? "", ".js")}-failure.png`);
      await page.screenshot({ path: picture });
      throw new Error(`the window at the failure is in ${picture}`, { cause: error });
    });
  } finally {
    if (server.pid !== undefined && server.exitCode === null) {
      process.kill(-server.pid, "SIGKILL");
    }
    await browser.close();
  }
}

/** Runs `use` on the window that the command line describes: VSIX HOME FOLDER. */
export function drive(use: (page: Page) => Promise<void>): void {
  const [vsix, home, folder] = process.argv.slice(2);
  assert(vsix && home && folder, "the arguments are VSIX HOME FOLDER");
  withEditor(vsix, home, folder, use).catch((error: unknown) => {
    console.error(error);
    process.exitCode = 1;
  });
}
