//! Requests to one repository, with the login that its registry asks for.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use oci_spec::distribution::Reference;
use reqwest::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::login::{self, Login, TOKEN_USER};
use super::manifest::ACCEPTED_TYPES;
use super::{check_form, verify};
use crate::{Limit, Progress, http};

/// The size of manifest that the distribution specification asks clients to take.
const DOCUMENT: Limit = Limit { bytes: 4 << 20, subject: "a registry's manifest or token" };

pub(super) struct Session<'a> {
    reference: &'a Reference,
    /// What a token must allow: `pull`, or `pull,push`.
    actions: &'static str,
    base: Url,
    client: Client,
    /// Nothing, until the registry has said what it wants.
    proof: Proof,
    /// Why the user's login could not be had. A public plugin needs none, so only a refusal tells it.
    login_failure: Option<anyhow::Error>,
}

enum Proof {
    Nothing,
    Basic(String, String),
    Bearer(String),
}

impl<'a> Session<'a> {
    pub(super) fn new(
        reference: &'a Reference,
        actions: &'static str,
        time_limit: Duration,
    ) -> Result<Self> {
        let rest = format!("{}/v2/{}/", reference.resolve_registry(), reference.repository());
        let mut base = Url::parse(&format!("http://{rest}"))?;
        if !http::is_trustworthy(&base) {
            base = Url::parse(&format!("https://{rest}"))?;
        }
        let client = http::client(&base, time_limit)?;
        Ok(Self { reference, actions, base, client, proof: Proof::Nothing, login_failure: None })
    }

    pub(super) fn url(&self, path: &str) -> Result<Url> {
        Ok(self.base.join(path)?)
    }

    /// `version` is a tag, or a digest that the manifest must have.
    pub(super) async fn manifest(&mut self, version: &str) -> Result<Vec<u8>> {
        let digest = version.contains(':').then_some(version);
        digest.map_or(Ok(()), check_form)?;
        let url = self.url(&format!("manifests/{version}"))?;
        let accept = |request: RequestBuilder| request.header(ACCEPT, ACCEPTED_TYPES.join(", "));
        let response = self.send(Method::GET, &url, accept).await?;
        let bytes = document(self.accepted(response).await?).await?;
        digest.map_or(Ok(()), |digest| verify(&bytes, digest))?;
        Ok(bytes)
    }

    /// `None` if the repository does not have it.
    pub(super) async fn blob(
        &mut self,
        digest: &str,
        limit: Limit,
        progress: Progress<'_>,
    ) -> Result<Option<Vec<u8>>> {
        check_form(digest)?;
        let url = self.url(&format!("blobs/{digest}"))?;
        let response = self.send(Method::GET, &url, |request| request).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let bytes = http::body(self.accepted(response).await?, limit, progress).await?;
        verify(&bytes, digest).map(|()| Some(bytes))
    }

    /// `complete` adds headers and a body, and does so again if the registry asks for a login.
    pub(super) async fn send(
        &mut self,
        method: Method,
        url: &Url,
        complete: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let client = self.client.clone();
        let request = || complete(client.request(method.clone(), url.clone()));
        // A host that the registry sends Mortise to must neither get the login nor ask for it.
        let origin = self.base.origin();
        if url.origin() != origin {
            return http::send(request()).await;
        }
        let response = http::send(self.proof.add_to(request())).await?;
        if response.status() != StatusCode::UNAUTHORIZED || response.url().origin() != origin {
            return Ok(response);
        }
        self.proof = self.meet_challenge(&response).await?;
        http::send(self.proof.add_to(request())).await
    }

    /// Turns any answer but a success into an error.
    pub(super) async fn accepted(&self, response: Response) -> Result<Response> {
        match response.status() {
            status if status.is_success() => Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(self.refusal()),
            StatusCode::NOT_FOUND => bail!("the registry does not have it; check the name and tag"),
            status => {
                let answer = json(response).await.unwrap_or_default();
                let message = answer["errors"][0]["message"].as_str();
                // Debug formatting keeps a stranger's words on one line, and in quotes.
                let said =
                    message.map(|text| format!(": {:?}", &text[..text.floor_char_boundary(300)]));
                bail!("the registry answered {status}{}", said.unwrap_or_default())
            }
        }
    }

    fn refusal(&self) -> anyhow::Error {
        let remedy = format!("`docker login {}`", self.reference.registry());
        match &self.login_failure {
            Some(cause) => anyhow!(
                "the registry refused access, and your login could not be had: {cause:#}. Mend \
                 that, or run {remedy}"
            ),
            None => anyhow!("the registry refused access; run {remedy}"),
        }
    }

    /// The user's login, or a token that is had for it.
    async fn meet_challenge(&mut self, refusal: &Response) -> Result<Proof> {
        let login = login::find(self.reference.registry()).unwrap_or_else(|cause| {
            self.login_failure = Some(cause);
            Login::Anonymous
        });
        let bearer = refusal.headers().get_all(WWW_AUTHENTICATE).iter().find_map(|challenge| {
            let (scheme, parameters) = challenge.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then_some(parameters)
        });
        let Some(parameters) = bearer else { return Ok(login.into()) };
        let parameter = |wanted: &str| {
            let mut all = parameters.split(',').filter_map(|one| one.trim().split_once('='));
            all.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|it| it.1.trim_matches('"'))
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(realm).ok());
        let realm = realm
            .filter(|realm| http::may_lead(refusal.url(), realm))
            .context("the registry names no https address to log in at")?;
        let response = self.ask_for_token(realm, parameter("service"), login).await?;
        // OAuth refuses a spent refresh token with this.
        if response.status() == StatusCode::BAD_REQUEST {
            return Err(self.refusal());
        }
        let answer = json(self.accepted(response).await?).await?;
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        Ok(Proof::Bearer(token.context("the registry gave no token")?.into()))
    }

    async fn ask_for_token(
        &self,
        mut realm: Url,
        service: Option<&str>,
        login: Login,
    ) -> Result<Response> {
        let scope = format!("repository:{}:{}", self.reference.repository(), self.actions);
        let mut fields = vec![("scope", scope.as_str())];
        fields.extend(service.map(|service| ("service", service)));
        if let Login::IdentityToken(token) = &login {
            let form = Serializer::new(String::new())
                .append_pair("grant_type", "refresh_token")
                .append_pair("refresh_token", token)
                .append_pair("client_id", "mortise")
                .extend_pairs(&fields)
                .finish();
            let request = self.client.post(realm.clone()).body(form);
            let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
            let response = http::send(request).await?;
            // A server without OAuth takes the token as a password.
            let status = response.status();
            if !matches!(status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
                return Ok(response);
            }
        }
        realm.query_pairs_mut().extend_pairs(&fields);
        http::send(Proof::from(login).add_to(self.client.get(realm))).await
    }
}

impl Proof {
    fn add_to(&self, request: RequestBuilder) -> RequestBuilder {
        match self {
            Self::Nothing => request,
            Self::Basic(user, password) => request.basic_auth(user, Some(password)),
            Self::Bearer(token) => request.bearer_auth(token),
        }
    }
}

impl From<Login> for Proof {
    fn from(login: Login) -> Self {
        match login {
            Login::Anonymous => Self::Nothing,
            Login::Password { user, password } => Self::Basic(user, password),
            Login::IdentityToken(token) => Self::Basic(TOKEN_USER.into(), token),
        }
    }
}

async fn document(response: Response) -> Result<Vec<u8>> {
    http::body(response, DOCUMENT, &|_, _| {}).await
}

async fn json(response: Response) -> Result<Value> {
    Ok(serde_json::from_slice(&document(response).await?).unwrap_or_default())
}
