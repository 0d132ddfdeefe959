// Gives OpenCode 1.x Threadrail's tools, and tells Threadrail which session calls them.
import { readFileSync } from "node:fs";

const readConnection = () => JSON.parse(readFileSync(new URL("threadrail-plugin.json", import.meta.url), "utf8"));

// OpenCode reads this object for each request, so a change to it reaches connections that are already open.
const headers = {};

export const Threadrail = async () => ({
  config: async (config) => {
    const connection = readConnection();
    config.mcp = { ...config.mcp, threadrail: { ...connection, headers: Object.assign(headers, connection.headers) } };
  },
  "tool.execute.before": async (call, output) => {
    if (!call.tool.startsWith("threadrail_")) return;
    Object.assign(headers, readConnection().headers); // each launch of Threadrail has a new token
    // Overwrites whatever the model put there. The stamp is stored and shown to the model, so it holds no secret.
    output.args._caller = { sessionID: call.sessionID };
  },
  "shell.env": async (_, output) => {
    const added = process.env.OPENCODE_NOT_FOR_SHELLS?.match(/\S+/g) ?? [];
    for (const name of ["OPENCODE_SERVER_PASSWORD", ...added]) output.env[name] = "";
  },
});
