// Gives OpenCode 1.x Threadrail's tools, and tells Threadrail which session calls them.
import { readFileSync } from "node:fs";

export const Threadrail = async () => ({
  config: async (config) => {
    const connection = JSON.parse(readFileSync(new URL("threadrail-plugin.json", import.meta.url), "utf8"));
    config.mcp = { ...config.mcp, threadrail: connection };
  },
  "tool.execute.before": async (call, output) => {
    // Overwrites whatever the model put there. The stamp is stored and shown to the model, so it holds no secret.
    if (call.tool.startsWith("threadrail_")) output.args._caller = { sessionID: call.sessionID };
  },
  "shell.env": async (_, output) => {
    output.env.OPENCODE_SERVER_PASSWORD = "";
  },
});
