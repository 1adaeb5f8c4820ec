import { defineConfig } from "@playwright/test";
import { executablePath, QUIET, USER_AGENT } from "./support/chromium.js";

export default defineConfig({
  outputDir: "../../target/browser-tests",
  reporter: "list",
  forbidOnly: true,
  workers: 1,
  // Only a failing test waits this long.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: { launchOptions: { executablePath, args: QUIET }, userAgent: USER_AGENT, locale: "en-US" },
});
