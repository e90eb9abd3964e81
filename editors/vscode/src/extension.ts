import { type ExtensionContext, window, workspace } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

export async function activate(context: ExtensionContext): Promise<void> {
  const command = workspace.getConfiguration("admitc").get<string>("path", "admitc");
  // Imports, CRDs, samples and settings all change what a rule file means.
  const watcher = workspace.createFileSystemWatcher("**/{*.admit,*.yaml,*.yml,admitc.toml}");
  context.subscriptions.push(watcher);
  client = new LanguageClient(
    "admitc",
    { command, args: ["lsp"] },
    { documentSelector: [{ language: "admit" }], synchronize: { fileEvents: watcher } },
  );
  try {
    await client.start();
  } catch {
    client = undefined;
    await window.showErrorMessage(`Cannot start "${command}". Install admitc, or set admitc.path.`);
  }
}

export async function deactivate(): Promise<void> {
  await client?.stop();
}
