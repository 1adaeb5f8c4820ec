// A child process and what it has printed.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect } from "@playwright/test";

export class Program {
  output = "";

  constructor(command, args, env = process.env) {
    this.child = spawn(command, args, { env });
    // Comes once its own children have ended too, and all the output is in.
    this.ended = once(this.child, "close");
    for (const stream of [this.child.stdout, this.child.stderr]) stream.on("data", (text) => (this.output += text));
  }

  /** Waits for the pattern, and gives its first group. */
  async prints(pattern) {
    await expect.poll(() => this.output, { intervals: [20] }).toMatch(pattern);
    return pattern.exec(this.output)[1];
  }

  async stop() {
    this.child.kill();
    await this.ended;
  }
}
