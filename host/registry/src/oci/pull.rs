//! Fetching a component. The requests are made here, because oci-client reads manifests, tokens
//! and errors of any size.

use anyhow::{Context, Result, bail, ensure};
use oci_client::Reference;
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciImageManifest,
};
use oci_client::secrets::RegistryAuth;
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{LAYER_TYPE, is_local, login, refused};
use crate::{Limit, Progress, http};

/// The size of manifest that the distribution specification asks clients to take.
const DOCUMENT: Limit = Limit { bytes: 4 << 20, subject: "a registry's manifest or token" };
/// An index is asked for only so that an image is not reported as missing.
const MANIFEST_TYPES: [&str; 3] =
    [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE];

pub(crate) async fn pull(
    reference: &Reference,
    max_bytes: u64,
    progress: Progress<'_>,
) -> Result<Vec<u8>> {
    let scheme = if is_local(reference) { "http" } else { "https" };
    let (host, repository) = (reference.resolve_registry(), reference.repository());
    let base = Url::parse(&format!("{scheme}://{host}/v2/{repository}/"))?;
    let client = http::client(&base)?;
    let mut session = Session { reference, base, client, auth: RegistryAuth::Anonymous };
    let version = reference.digest().or(reference.tag()).unwrap_or("latest");
    let manifest = document(session.get(&format!("manifests/{version}")).await?).await?;
    reference.digest().map_or(Ok(()), |digest| verify(&manifest, digest))?;
    let layers = serde_json::from_slice(&manifest).map(|it: OciImageManifest| it.layers);
    let layer = match layers.as_deref() {
        Ok([layer]) if layer.media_type == LAYER_TYPE && is_sha256(&layer.digest) => layer,
        _ => bail!(
            "it is not a Wasm artifact, which has one layer of type {LAYER_TYPE} with a SHA-256"
        ),
    };

    let limit = Limit::plugin(max_bytes);
    limit.check(layer.size.unsigned_abs())?;
    let response = session.get(&format!("blobs/{}", layer.digest)).await?;
    let wasm = http::body(response, limit, progress).await?;
    verify(&wasm, &layer.digest).map(|()| wasm)
}

struct Session<'a> {
    reference: &'a Reference,
    base: Url,
    client: Client,
    /// Nothing, until the registry has said what it wants.
    auth: RegistryAuth,
}

impl Session<'_> {
    async fn get(&mut self, path: &str) -> Result<Response> {
        let url = self.base.join(path)?;
        let mut response = self.send(&url).await?;
        // A host that the registry redirects to must not be able to ask for the user's login.
        if response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == url.origin()
        {
            self.auth = self.meet_challenge(&response).await?;
            response = self.send(&url).await?;
        }
        self.check(response)
    }

    async fn send(&self, url: &Url) -> Result<Response> {
        let request = self.client.get(url.clone()).header(ACCEPT, MANIFEST_TYPES.join(", "));
        http::send(authorised(request, &self.auth)).await
    }

    /// The user's login, or a token that is had for it.
    async fn meet_challenge(&self, refusal: &Response) -> Result<RegistryAuth> {
        let (login, challenges) =
            (login(self.reference)?, refusal.headers().get_all(WWW_AUTHENTICATE));
        let bearer = challenges.iter().find_map(|challenge| {
            let (scheme, parameters) = challenge.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then_some(parameters)
        });
        let Some(parameters) = bearer else { return Ok(login) };
        let parameter = |wanted: &str| {
            let mut all = parameters.split(',').filter_map(|one| one.trim().split_once('='));
            all.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|it| it.1.trim_matches('"'))
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(realm).ok());
        let mut realm = realm
            .filter(|realm| http::may_lead(refusal.url(), realm))
            .context("the registry names no https address to log in at")?;
        let scope = format!("repository:{}:pull", self.reference.repository());
        let service = parameter("service").map(|service| ("service", service));
        realm.query_pairs_mut().append_pair("scope", &scope).extend_pairs(service);

        let response = self.check(http::send(authorised(self.client.get(realm), &login)).await?)?;
        let answer: Value = serde_json::from_slice(&document(response).await?).unwrap_or_default();
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        Ok(RegistryAuth::Bearer(token.context("the registry gave no token")?.into()))
    }

    fn check(&self, response: Response) -> Result<Response> {
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(refused(self.reference)),
            StatusCode::NOT_FOUND => bail!("the registry does not have it; check the name and tag"),
            status => bail!("the registry answered {status}"),
        }
    }
}

fn authorised(request: RequestBuilder, auth: &RegistryAuth) -> RequestBuilder {
    match auth {
        RegistryAuth::Anonymous => request,
        RegistryAuth::Basic(user, password) => request.basic_auth(user, Some(password)),
        RegistryAuth::Bearer(token) => request.bearer_auth(token),
    }
}

async fn document(response: Response) -> Result<Vec<u8>> {
    http::body(response, DOCUMENT, &|_, _| {}).await
}

fn is_sha256(digest: &str) -> bool {
    digest
        .strip_prefix("sha256:")
        .is_some_and(|hex| hex::decode(hex).is_ok_and(|it| it.len() == 32))
}

fn verify(bytes: &[u8], digest: &str) -> Result<()> {
    ensure!(is_sha256(digest), "only a sha256: digest can be checked");
    ensure!(
        digest == format!("sha256:{}", hex::encode(Sha256::digest(bytes))),
        "the download is damaged: it does not have the digest {digest}"
    );
    Ok(())
}
