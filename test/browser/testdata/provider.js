// An OpenID Connect provider on loopback. Its argument is the relay's redirect URL, and it prints its own address.
// Whoever types a name is that person. The names wrong-state, wrong-nonce and wrong-audience get an answer with that fault.
import { generateKeyPairSync, sign } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// The name makes it another site than the relay, so that the browser applies its rules for cookies between sites.
const issuer = `http://localhost:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  clients: [{ client_id: "relay", client_secret: "client secret+/", redirect_uris: [process.argv[2]] }],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["for tests"] },
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@example.com`, email_verified: sub !== "unverified", groups: [sub.startsWith("wrong-") ? "support" : `${sub}s`] }),
  }),
});

let person = "";

provider.use(async (ctx, next) => {
  if (!ctx.path.startsWith("/interaction/")) return next();
  if (typeof ctx.query.name !== "string") {
    ctx.body = `<!doctype html><link rel="icon" href="data:,"><h1>Who are you?</h1><form><input id="name" name="name"></form>`;
    return;
  }
  person = ctx.query.name;
  const grant = new provider.Grant({ accountId: person, clientId: "relay" });
  grant.addOIDCScope("openid email profile groups");
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, { login: { accountId: person }, consent: { grantId: await grant.save() } }));
});

/**
 * Changes a token's claims, and signs it again.
 * @param {string} token
 * @param {object} changes
 */
function altered(token, changes) {
  const [header, claims] = token.split(".");
  const text = JSON.stringify({ ...JSON.parse(Buffer.from(claims, "base64url").toString()), ...changes });
  const signed = `${header}.${Buffer.from(text).toString("base64url")}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
}

provider.use(async (ctx, next) => {
  await next();
  const location = ctx.response.get("Location");
  if (person === "wrong-state" && location?.includes("code=")) ctx.set("Location", location.replace(/state=[^&]+/, "$&x"));
  if (ctx.path === "/token" && ctx.status === 200) {
    const body = /** @type {{id_token: string}} */ (ctx.body);
    body.id_token = altered(body.id_token, { "wrong-nonce": { nonce: "other" }, "wrong-audience": { aud: "other" } }[person] ?? {});
  }
});

// The provider remembers nobody, so each sign-in asks for a name.
const handle = provider.callback();
server.on("request", (request, response) => {
  request.headers.cookie = request.headers.cookie?.replace(/\b_session[^;]*;? ?/g, "") ?? "";
  handle(request, response);
});
console.log(`issuer ${issuer}`);
