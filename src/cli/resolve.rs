//! `tagpin resolve` prints the digest that each given tag points at.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{CommandError, Context, Exit, OutputFormat, logging, network, terminal};
use crate::image::{Digest, Reference};
use crate::pass::{self, Resolver};

#[derive(clap::Args)]
pub struct Args {
    /// A name and tag, such as nginx:1.27
    #[arg(value_name = "IMAGE", required = true)]
    images: Vec<Reference>,
    /// Fail unless each tag points at this digest, as it should after a push
    #[arg(long, value_name = "DIGEST")]
    expect: Option<Digest>,
}

/// Why one image has no result. The other images are still printed.
#[derive(Debug, thiserror::Error)]
enum ResolveError {
    #[error(transparent)]
    AskRegistry(#[from] pass::Error),
    #[error(
        "{image}: the tag points at {found}, not {expected}; check that the push arrived, and \
         that the expected digest is the one that the push printed and not a local image ID"
    )]
    UnexpectedDigest {
        image: Box<Reference>,
        found: Digest,
        expected: Digest,
    },
}

pub fn run(context: &Context, args: &Args) -> Result<Exit, CommandError> {
    let resolver = Resolver::with(context.config()?, terminal::progress_bar());
    let results = network::block_on(resolve_all(resolver, args))?;

    let mut resolved = Vec::new();
    let mut errors = Vec::new();
    for result in results {
        match result {
            Ok(image) => resolved.push(image),
            Err(error) => errors.push(error),
        }
    }

    if context.format == OutputFormat::Json {
        terminal::print_json(&to_json(&resolved, &errors))?;
    } else {
        let lines: String = resolved.iter().map(|image| format!("{image}\n")).collect();
        terminal::print(lines)?;
        for error in &errors {
            logging::print_error(context.log_format, error);
        }
    }
    Ok(Exit::findings_if(!errors.is_empty()))
}

/// Takes the resolver by value, so that its progress bar is gone before the results are printed.
async fn resolve_all(resolver: Resolver, args: &Args) -> Vec<Result<Reference, ResolveError>> {
    let lookups = args
        .images
        .iter()
        .map(|image| resolve(&resolver, image, args.expect.as_ref()));
    join_all(lookups).await
}

async fn resolve(
    resolver: &Resolver,
    image: &Reference,
    expected: Option<&Digest>,
) -> Result<Reference, ResolveError> {
    let resolved = resolver.resolve(image).await?;
    if let Some(expected) = expected
        && let Some(found) = resolved.digest()
        && found != expected
    {
        return Err(ResolveError::UnexpectedDigest {
            image: Box::new(image.clone()),
            found: found.clone(),
            expected: expected.clone(),
        });
    }
    Ok(resolved)
}

fn to_json(resolved: &[Reference], errors: &[ResolveError]) -> Value {
    let images: Vec<Value> = resolved.iter().map(image_to_json).collect();
    let problems: Vec<Value> = errors
        .iter()
        .map(|error| json!({"message": error.to_string()}))
        .collect();
    json!({"version": 1, "images": images, "problems": problems})
}

fn image_to_json(image: &Reference) -> Value {
    json!({
        "reference": image.to_string(),
        "image": image.name(),
        "tag": image.tag(),
        "digest": image.digest(),
    })
}
