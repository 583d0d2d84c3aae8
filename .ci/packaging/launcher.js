#!/usr/bin/env node
// Finds the program in this platform's optional dependency, and gets out of its way as far as it can.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const manifest = require("../package.json");

const isWindows = process.platform === "win32";

function fail(message, hint) {
  console.error(`mcpcage: ${message}\nhint: ${hint}`);
  process.exit(3);
}

function findProgram() {
  const name = `mcpcage-${process.platform}-${process.arch}`;
  const reinstall =
    "install mcpcage again with --include=optional; if node_modules or package-lock.json was made on " +
    "another system, delete it first";
  if (!(name in manifest.optionalDependencies)) {
    fail(`there is no build for ${process.platform} on ${process.arch}`, "build mcpcage from its source, with Go");
  }
  let found;
  try {
    found = require.resolve(`${name}/package.json`);
  } catch {
    fail(`the optional dependency ${name}, which has the program, is not installed`, reinstall);
  }
  const { version } = require(found);
  if (version !== manifest.version) {
    fail(`${name} is at version ${version}, but this launcher is for ${manifest.version}`, reinstall);
  }
  const program = path.join(path.dirname(found), isWindows ? "mcpcage.exe" : "mcpcage");
  try {
    fs.accessSync(program, fs.constants.X_OK);
  } catch (error) {
    fail(`the program can't be run: ${error.message}`, reinstall);
  }
  return program;
}

// After `npm install -g`, this points npm's link at the program, so that later starts need no Node. npm still upgrades
// and removes a link that leads into this package.
function linkDirectly(program) {
  const link = process.argv[1];
  const staged = `${link}.${process.pid}`;
  if (isWindows || !program.startsWith(path.dirname(__dirname) + path.sep)) return;
  try {
    const folder = fs.realpathSync(path.dirname(link));
    if (path.resolve(folder, fs.readlinkSync(link)) !== __filename) return;
    fs.symlinkSync(path.relative(folder, program), staged);
    fs.renameSync(staged, link);
  } catch {
    // It is no link, or it belongs to root. The launcher works all the same.
  }
}

// The child has this process's own stdio, so no message passes through Node.
function runAsChild(program, args) {
  const signals = isWindows ? ["SIGINT", "SIGBREAK"] : ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
  for (const signal of signals) {
    process.on(signal, () => isWindows || child.kill(signal)); // a Windows console tells the child itself
  }
  const child = require("node:child_process").spawn(program, args, { stdio: "inherit" });
  child.on("error", (error) => fail(`${program} didn't start: ${error.message}`, "install mcpcage again"));
  child.on("exit", (code, signal) => {
    process.exitCode = code ?? 128 + require("node:os").constants.signals[signal];
    if (signal) {
      process.removeAllListeners(signal);
      process.kill(process.pid, signal);
    }
  });
}

const program = findProgram();
const args = process.argv.slice(2);
linkDirectly(program);
if (process.execve && !isWindows) {
  process.execve(program, [program, ...args], process.env); // Node 22.15 and later
}
runAsChild(program, args);
