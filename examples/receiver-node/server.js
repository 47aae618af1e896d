// Credits each payment that the relay delivers exactly once.
// Reads DATABASE_URL (PostgreSQL), SIGNING_SECRET and PORT.
import express from "express";
import pg from "pg";

import { claimsTable, receiver } from "./receive.js";

/**
 * Would do harm if it ran twice.
 * @type {import("./receive.js").Effect}
 */
async function credit(tx, body) {
  const { customer, cents } = JSON.parse(body.toString());
  await tx.query(
    `INSERT INTO balances (customer, cents) VALUES ($1, $2)
     ON CONFLICT (customer) DO UPDATE SET cents = balances.cents + excluded.cents`,
    [customer, cents],
  );
}

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
pool.on("error", (error) => console.error(`idle connection: ${error}`));
const receive = receiver(pool, process.env.SIGNING_SECRET ?? "", credit);

await pool.query(claimsTable);
await pool.query("CREATE TABLE IF NOT EXISTS balances (customer text PRIMARY KEY, cents bigint NOT NULL)");

const app = express();
// The signature covers the bytes, so this route goes before any express.json().
app.post("/webhooks", express.raw({ type: () => true, limit: "1mb" }), async (request, response) => {
  response.sendStatus(await receive(request.headers, request.body));
});

const server = app.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", (error) => {
  if (error) throw error;
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`listening on http://127.0.0.1:${port}`);
});
