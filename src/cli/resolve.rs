//! `tagpin resolve`

use futures::future::join_all;
use serde_json::json;

use super::context::{OutputFormat, block_on};
use super::{Context, Exit, Failure, logging, terminal};
use crate::image::{Digest, Reference};
use crate::pass::Resolver;

#[derive(clap::Args)]
pub struct Args {
    /// A name and tag, such as nginx:1.27
    #[arg(value_name = "IMAGE", required = true)]
    images: Vec<Reference>,
    /// Fail unless each tag points at this digest, as it should after a push
    #[arg(long, value_name = "DIGEST")]
    expect: Option<Digest>,
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, Failure> {
    let resolver = Resolver::with(context.config()?, terminal::progress());
    let results = block_on(async move {
        join_all(
            args.images
                .iter()
                .map(|image| resolve(&resolver, image, args.expect.as_ref())),
        )
        .await
    })?;
    let (resolved, failures) = (
        results.iter().flatten(),
        results.iter().filter_map(|result| result.as_ref().err()),
    );
    match context.format {
        OutputFormat::Text | OutputFormat::Sarif | OutputFormat::Github => {
            terminal::print(
                resolved
                    .map(|image| format!("{image}\n"))
                    .collect::<String>(),
            )?;
            failures.for_each(|failure| logging::fatal(context.log_format, failure));
        }
        OutputFormat::Json => {
            let images = resolved.map(|image| {
                json!({"reference": image.to_string(), "image": image.name(), "tag": image.tag(), "digest": image.digest()})
            });
            let problems: Vec<_> = failures
                .map(|message| json!({"message": message}))
                .collect();
            terminal::print_json(
                &json!({"version": 1, "images": images.collect::<Vec<_>>(), "problems": problems}),
            )?;
        }
    }
    Ok(Exit::findings_if(results.iter().any(Result::is_err)))
}

async fn resolve(
    resolver: &Resolver,
    image: &Reference,
    expect: Option<&Digest>,
) -> Result<Reference, String> {
    let resolved = resolver
        .resolve(image)
        .await
        .map_err(|error| error.to_string())?;
    match resolved.digest().zip(expect) {
        Some((found, expected)) if found != expected => Err(format!(
            "{image}: the tag points at {found}, not {expected}; check that the push arrived, and that the expected \
             digest is the one that the push printed and not a local image ID"
        )),
        _ => Ok(resolved),
    }
}
