// A real OpenID Connect provider on loopback, at which anyone signs in by typing a name.
//
//   node provider.mjs PORT REDIRECT_URI
//
// GET /mint?CLAIMS_AS_JSON signs any claims, as a Kubernetes API server does for its service accounts.

import { createServer } from "node:http";

import { SignJWT, exportJWK, generateKeyPair } from "jose";
import Provider from "oidc-provider";

const [port, redirect] = process.argv.slice(2);
const { privateKey } = await generateKeyPair("RS256", { extractable: true });
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "apus", client_secret: "a secret/+", redirect_uris: [redirect] }],
  claims: { openid: ["sub"], groups: ["groups"] },
  conformIdTokenClaims: false,
  cookies: { keys: ["for tests"] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: [sub.split("-")[0]] }) }),
  jwks: { keys: [{ ...(await exportJWK(privateKey)), kid: "one" }] },
});

async function interact(request, response, accountId) {
  if (!accountId) {
    response.setHeader("content-type", "text/html");
    return response.end('<form><input name="name" aria-label="Name"><button>Go on</button></form>');
  }
  const grant = new provider.Grant({ accountId, clientId: "apus" });
  grant.addOIDCScope("openid groups");
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

const serve = provider.callback();
createServer(async (request, response) => {
  const url = new URL(request.url, provider.issuer);
  if (url.pathname.startsWith("/interaction/")) return interact(request, response, url.searchParams.get("name"));
  if (url.pathname !== "/mint") return serve(request, response);
  const claims = JSON.parse(decodeURIComponent(url.search.slice(1)));
  response.end(await new SignJWT(claims).setProtectedHeader({ alg: "RS256", kid: "one" }).sign(privateKey));
}).listen(Number(port), "127.0.0.1", () => console.log("listening"));
