// An OpenID Connect provider for the tests: oidc-provider, with its own sign-in forms, which take any password.
import Provider from "oidc-provider";

/** @type {{ issuer: string, page: string, groups: Record<string, string[]> }} */
const { issuer, page, groups } = JSON.parse(process.argv[1]);

new Provider(issuer, {
  clients: [{ client_id: "toolpin", client_secret: "the-clients-secret", redirect_uris: [page] }],
  claims: { openid: ["sub"], email: ["email", "email_verified"], groups: ["groups"] },
  pkce: { required: () => true },
  findAccount: (/** @type {unknown} */ _, /** @type {string} */ sub) => ({
    accountId: sub,
    claims: () => ({ sub, email: `${sub}@acme.example`, email_verified: true, groups: groups[sub] ?? [] }),
  }),
}).listen(Number(new URL(issuer).port), "127.0.0.1");
