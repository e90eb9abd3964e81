import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import test from "node:test";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

await oniguruma.loadWASM(readFileSync(createRequire(import.meta.url).resolve("vscode-oniguruma/release/onig.wasm")));
const registry = new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async () => JSON.parse(readFileSync("syntaxes/admit.tmLanguage.json", "utf8")),
});
const grammar = await registry.loadGrammar("source.admit");

/** Each line's tokens as text and innermost scope, and whether the line starts outside any string. */
function tokenise(text) {
  let state = textmate.INITIAL;
  return text.split("\n").map((line) => {
    const startsOutside = state.depth === 1;
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    state = ruleStack;
    const named = tokens.map((token) => [line.slice(token.startIndex, token.endIndex).trim(), token.scopes.at(-1)]);
    return { line, startsOutside, tokens: named.filter(([word]) => word !== "") };
  });
}

test("each line of the shipped policies starts with the right scope, and every string ends", () => {
  const files = readdirSync("../../policies", { recursive: true }).filter((name) => name.endsWith(".admit"));
  assert.ok(files.length > 20);
  const starts = [
    [/^\s*\/\//, "comment"],
    [/^\s*(policy|test|const|fn|let|block) /, "storage"],
    [/^\s*(match|select|skip|params|when|unless|on|given|context|expect|set|default|remove|add|put|for|if|require|include|allow|report) /, "keyword"],
  ];
  for (const name of files) {
    const lines = tokenise(readFileSync(`../../policies/${name}`, "utf8"));
    assert.ok(lines.at(-1).startsOutside, name);
    for (const { line, tokens } of lines.filter((each) => each.startsOutside)) {
      const wanted = starts.find(([pattern]) => pattern.test(line));
      assert.ok(!wanted || tokens[0][1].startsWith(wanted[1]), `${name}: ${line}`);
    }
  }
});

test("keywords count only where they are keywords", () => {
  for (const [line, word, scope] of [
    ['add "A" to c.securityContext.capabilities.add', "c.securityContext.capabilities.add", "source"],
    ['add "A" to c.args first', "first", "keyword.control"],
    ["set a = { default: 1 }", "default", "variable.other.member"],
    ['set a = "http://b" // why', "// why", "comment"],
    ['set a = f"{b["c"]}-d" + 1', "1", "constant.numeric"],
    ['set a = f"{size(b)}"', "size", "entity.name.function"],
    ['set a = r"\\" + 1', "1", "constant.numeric"],
    ["except a/b-c, d { until \"2027-01-01\" }", "a/b-c, d", "entity.name.type"],
    ["require host-pid: true", "host-pid", "entity.name.type"],
    ["merge a into b keep", "keep", "keyword.control"],
    ["policy a-b { match Pod on create }", "on create", "keyword.other"],
  ]) {
    const { tokens } = tokenise(line)[0];
    assert.ok(tokens.some((token) => token[0] === word && token[1].startsWith(scope)), JSON.stringify(tokens));
  }
});
