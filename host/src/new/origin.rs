//! Where this program was installed from, which is where a new project gets dpa-rs.

use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq, Eq)]
pub enum Origin {
    Git { url: String, revision: String },
    Checkout(PathBuf),
    Registry,
}

/// A TOML string. JSON's escapes are among TOML's.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl Origin {
    pub fn find() -> Self {
        // `cargo install` keeps a list beside the folder of programs.
        let list = std::env::current_exe().ok().and_then(|this| {
            std::fs::read_to_string(this.parent()?.with_file_name(".crates.toml")).ok()
        });
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR"))
            .parent()
            .filter(|root| root.join("crates/doca").exists());
        list.as_deref()
            .and_then(Self::from_git)
            .or(checkout.map(|root| Self::Checkout(root.into())))
            .unwrap_or(Self::Registry)
    }

    fn from_git(list: &str) -> Option<Self> {
        let ours = concat!("\"", env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"), " (git+");
        let (source, _) =
            list.lines().find_map(|line| line.strip_prefix(ours))?.split_once(")\" =")?;
        let (url, revision) = source.rsplit_once('#')?;
        Some(Self::Git { url: url.split('?').next()?.into(), revision: revision.into() })
    }

    /// The Cargo dependency on the crate in `folder` of the repository.
    pub fn dependency(&self, folder: &str) -> String {
        match self {
            Self::Git { url, revision } => {
                format!("{{ git = {}, rev = {} }}", quoted(url), quoted(revision))
            }
            Self::Checkout(root) => {
                format!("{{ path = {} }}", quoted(&root.join(folder).to_string_lossy()))
            }
            Self::Registry => quoted(env!("CARGO_PKG_VERSION")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_installed_revision_is_used_instead_of_the_branch() {
        let line = |source| {
            format!(
                "[v1]\n\"dpa-host {} ({source})\" = [\"cargo-dpa\"]\n",
                env!("CARGO_PKG_VERSION")
            )
        };
        let origin =
            Origin::from_git(&line("git+ssh://git@example.invalid/a.git?branch=b#12ab")).unwrap();
        assert_eq!(
            origin.dependency("any"),
            r#"{ git = "ssh://git@example.invalid/a.git", rev = "12ab" }"#
        );
        assert_eq!(Origin::from_git(&line("path+file:///a")), None);
    }
}
