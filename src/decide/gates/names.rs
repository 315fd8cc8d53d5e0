//! The names under which reports show verdicts and holds. They are also hashed into the markers of
//! pull requests, so their text must not change.

pub const BUILT_FROM: &str = "builtFrom";
pub const CLOSED: &str = "closed";
pub const DIGEST: &str = "digest";
pub const MIN_AGE: &str = "minAge";
pub const PLATFORMS: &str = "platforms";
pub const REBUILDS: &str = "rebuilds";
pub const RELIC: &str = "relic";
pub const RETURNS: &str = "returns";
pub const SELECTOR: &str = "selector";
pub const SIGNED_BY: &str = "signedBy";
pub const SIGNER: &str = "signer";
pub const STATED_VERSION: &str = "statedVersion";
pub const TAKEN_BACK: &str = "takenBack";
pub const TRIMMED: &str = "trimmed";
pub const VERIFY: &str = "verify";
pub const WINDOW: &str = "window";

// These hold an update too, but are not among `GATES`.
pub const MAX_CHANGES: &str = "maxChanges";
pub const PROMOTE: &str = "promote";
pub const PROMOTE_RENAME: &str = "promote.rename";
pub const TOGETHER: &str = "together";
