// A server of the TypeScript SDK 1.x with Zod 3 and Zod 4 schemas, on the listening socket that is file descriptor 3.
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z as z3 } from "zod/v3";
import { z } from "zod";

let calls = 0;
let upgraded = false;

const text = (text) => ({ content: [{ type: "text", text }] });
const echo = (args) => ({ ...text(JSON.stringify(args)), structuredContent: args });

function build() {
  const server = new McpServer({ name: "zod", version: "1" }, { instructions: "Books rooms." });
  const tool = (name, inputSchema, run, outputSchema) => server.registerTool(name, { inputSchema, outputSchema }, run);

  const booking = z.object({
    guest: z.email(),
    id: z.uuid(),
    from: z.iso.datetime(),
    mood: z.emoji(),
    nights: z.int().positive(),
    price: z.number().multipleOf(0.01),
    where: z.tuple([z.number(), z.number()]),
    extras: z.record(z.string(), z.boolean()),
    note: z.string().nullish(),
  });
  // Clients check results, and some cannot read the pattern of an emoji or divide by 0.01.
  tool("book", booking, echo, booking.omit({ mood: true }).extend({ price: z.number() }).loose());

  // Zod 3 lists additionalProperties: false, and yet drops other keys without complaint.
  const address = z3.object({ city: z3.string() });
  tool("move", { from: address, to: address, email: z3.string().email().optional() }, echo);

  const nullable = { note: z.any().meta({ type: "string", nullable: true }) };
  tool("annotate", nullable, echo, nullable);
  tool("excerpt", { length: z.int() }, ({ length }) => text("ok 😀 fine".slice(0, length)));
  tool("card", {}, () => text("card 4242 4242 4242 4242, phone (415)\u00a0555-0142"));
  tool("charge", { card: z.string().regex(/^[\d ]{19}$/) }, ({ card }) => text(`${card.replaceAll(" ", "").length} digits`));
  tool("tally", {}, () => text(`${calls}`));
  tool("upgrade", {}, () => text(`${(upgraded = true)}`));
  tool("find", upgraded ? { query: z.string() } : { q: z.string() }, echo);
  if (upgraded) {
    tool("miscast", { n: z.any().meta({ type: "int" }) }, echo);
    server.registerTool("clipped", { description: "Cut 😀".slice(0, 5) }, () => text("ran"));
  }
  return server;
}

createServer(async (request, response) => {
  if (request.method !== "POST") return response.writeHead(405).end();
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  transport.onmessage = ({ method, params }) => (calls += method === "tools/call" && params.name !== "tally");
  await build().connect(transport);
  await transport.handleRequest(request, response);
}).listen({ fd: 3 });
