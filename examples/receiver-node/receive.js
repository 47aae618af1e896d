import { Webhook } from "standardwebhooks";

export const claimsTable = `CREATE TABLE IF NOT EXISTS webhook_claims (
  key        text PRIMARY KEY,
  claimed_at timestamptz NOT NULL DEFAULT now()
)`;

/**
 * What a delivery does. It writes through `tx` alone.
 * @typedef {(tx: import("pg").PoolClient, body: Buffer) => Promise<void>} Effect
 */

/**
 * Returns a function that applies an effect once for each delivery, however often it arrives.
 * That function takes the headers and the raw body, and gives the status to answer with.
 *
 * @param {import("pg").Pool} pool
 * @param {string} secret The destination's `secret`, whsec_...
 * @param {Effect} effect
 * @returns {(headers: import("node:http").IncomingHttpHeaders, body?: Buffer) => Promise<number>}
 */
export function receiver(pool, secret, effect) {
  const verifier = new Webhook(secret);
  return async (headers, body = Buffer.alloc(0)) => {
    // The signature covers Webhook-Id, which is a copy of the key.
    const key = headers["idempotency-key"];
    if (typeof key !== "string" || key !== headers["webhook-id"]) return 401;
    try {
      verifier.verify(body, /** @type {Record<string, string>} */ (headers), { jsonParse: false });
    } catch {
      return 401;
    }
    try {
      await once(pool, key, body, effect);
      return 200; // to a repeat too
    } catch (error) {
      console.error(`delivery ${key}: ${error}`);
      return 500; // the relay will try again
    }
  };
}

/**
 * Commits the claim and the effect together, or neither. A repeat that arrives
 * meanwhile waits at the insert to see which.
 *
 * @param {import("pg").Pool} pool
 * @param {string} key
 * @param {Buffer} body
 * @param {Effect} effect
 */
async function once(pool, key, body, effect) {
  const tx = await pool.connect();
  // A lost connection fails the query too. Unheard, the event would end the process.
  const ignore = () => {};
  tx.on("error", ignore);
  try {
    await tx.query("BEGIN");
    const claim = await tx.query("INSERT INTO webhook_claims (key) VALUES ($1) ON CONFLICT DO NOTHING", [key]);
    if (claim.rowCount === 1) await effect(tx, body);
    // After an error that the effect caught, PostgreSQL answers COMMIT with ROLLBACK.
    const { command } = await tx.query("COMMIT");
    if (command !== "COMMIT") throw new Error("the transaction was rolled back");
  } catch (error) {
    tx.release(true); // closing the connection rolls back
    throw error;
  }
  tx.off("error", ignore).release();
}
