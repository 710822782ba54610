//! The attributes of a DPA process: the YAML that users write, and the blob that our tools pass on.

use crate::error::{Result, invalid};

const NOTIFY: &str = "Generating_Empty_CQE";
/// A magic string and the format's version. One byte of flags follows them.
const BLOB_HEADER: &[u8] = b"DPARSATT\x01";

/// The attributes of every image that `Build` makes. Without [`NOTIFY`], a notification wakes no
/// thread.
pub(crate) fn yaml() -> String {
    format!("Feature_list:\n  {NOTIFY}: true\n")
}

/// Turns a `Feature_list` of `name: boolean` lines into a blob. Also returns the unknown names.
pub(crate) fn blob(yaml: &str) -> Result<(Vec<u8>, Vec<String>)> {
    let mut in_feature_list = false;
    let mut notifies = false;
    let mut unknown = Vec::new();
    for (index, line) in yaml.trim_start_matches('\u{feff}').lines().enumerate() {
        let line = line.split('#').next().unwrap_or_default().trim();
        let (name, value) = line.split_once(':').unwrap_or((line, "?"));
        let [name, value] = [name, value].map(|word| word.trim().trim_matches(['"', '\'']));
        let value = match (name, value.to_lowercase().as_str()) {
            ("" | "---" | "...", _) => continue,
            ("Feature_list", "" | "{}" | "~" | "null") => {
                in_feature_list = true;
                continue;
            }
            (_, "true" | "yes" | "on") if in_feature_list => true,
            (_, "false" | "no" | "off") if in_feature_list => false,
            _ => {
                let expected = if in_feature_list {
                    "`NAME: true` or `NAME: false`"
                } else {
                    "`Feature_list:`"
                };
                return invalid(format!("line {}: expected {expected}, found `{line}`", index + 1));
            }
        };
        if name == NOTIFY { notifies = value } else { unknown.push(name.into()) }
    }
    if !in_feature_list {
        return invalid("there is no `Feature_list:`");
    }
    Ok(([BLOB_HEADER, &[notifies.into()]].concat(), unknown))
}

/// Whether a blob lets notifications wake threads.
pub(crate) fn notifies(blob: &[u8]) -> Result<bool> {
    match blob.strip_prefix(BLOB_HEADER) {
        Some(&[flags]) => Ok(flags & 1 != 0),
        _ => invalid("this is not a blob from this SDK's dpa-app-attributes2blob"),
    }
}
