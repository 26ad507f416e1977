//! The CNCF Wasm OCI artifact layout: one `application/wasm` layer, and a config that lists the
//! component's imports and exports.

mod pull;
mod push;

use anyhow::{Context, Result, anyhow, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
use reqwest::Url;

pub(crate) use self::pull::pull;
pub use self::push::push;
use crate::http::is_trustworthy;

const LAYER_TYPE: &str = "application/wasm";

pub(crate) fn parse(text: &str) -> Result<Reference> {
    text.parse().with_context(|| {
        format!("`{text}` is not a reference such as registry.example.com/team/plugin:1.0")
    })
}

/// Whether the registry is on this machine, where it is reached by plain HTTP.
fn is_local(reference: &Reference) -> bool {
    Url::parse(&format!("http://{}", reference.registry())).is_ok_and(|url| is_trustworthy(&url))
}

/// Docker's stored login, from its config or its credential helper.
fn login(reference: &Reference) -> Result<RegistryAuth> {
    match docker_credential::get_credential(reference.resolve_registry()) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(RegistryAuth::Basic("<token>".into(), token))
        }
        Err(CredentialRetrievalError::CredentialDecodingError) => {
            bail!("Docker's login for {0} is damaged; run `docker login {0}`", reference.registry())
        }
        // A helper fails when it simply has no login, and a public plugin needs none.
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}

fn refused(reference: &Reference) -> anyhow::Error {
    anyhow!("the registry refused access; run `docker login {}`", reference.registry())
}
