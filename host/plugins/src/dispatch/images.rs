//! The images in a tool's output.

use anyhow::{Result, anyhow};
use mortise_core::Content;
use mortise_images::{MAX_SOURCE_BYTES, fit, is_image};
use mortise_sandbox::Image;

/// For all of one result, as Base64. Gemini takes no more than 20 MB in a request.
const MAX_RESULT_BYTES: usize = 12 << 20;

#[derive(Default)]
pub(crate) struct Images {
    bytes: usize,
    /// One of them could not be decoded, which fails the call.
    pub(crate) has_failed: bool,
}

impl Images {
    /// The image as a model can take it, or a note that says why not.
    pub(crate) async fn admit(&mut self, Image { media_type, data }: Image) -> Vec<Content> {
        let left_out =
            |why: String| vec![Content::text(format!("[An image was left out: {why}.]"))];
        if !is_image(&data) {
            return left_out(format!(
                "its data, given as {media_type:.100}, is not PNG, JPEG, GIF or WebP"
            ));
        }
        if data.len() > MAX_SOURCE_BYTES {
            return left_out(format!("the limit is {} MiB", MAX_SOURCE_BYTES >> 20));
        }
        if self.bytes >= MAX_RESULT_BYTES {
            return left_out(format!("a result holds {} MiB of them", MAX_RESULT_BYTES >> 20));
        }
        match fit_elsewhere(data).await {
            Ok(content) => {
                for block in &content {
                    if let Content::Image { data, .. } = block {
                        self.bytes += data.len();
                    }
                }
                content
            }
            Err(error) => {
                self.has_failed = true;
                left_out(format!("{error:#}"))
            }
        }
    }
}

async fn fit_elsewhere(data: Vec<u8>) -> Result<Vec<Content>> {
    let fitted = tokio::task::spawn_blocking(move || fit(&data)).await;
    fitted.map_err(|_| anyhow!("the image is damaged"))?
}
