//! The attributes of a DPA process: the YAML that users write, and the blob that our tools pass on.

use yaml_rust2::{Yaml, YamlLoader};

use crate::error::{Result, invalid};

const LIST: &str = "Feature_list";
const NOTIFY: &str = "Generating_Empty_CQE";
/// A magic string and the format's version. One byte of flags follows them.
const BLOB_HEADER: &[u8] = b"DPARSATT\x01";

/// The attributes of every image that `Build` makes. Without [`NOTIFY`], a notification wakes no
/// thread.
pub(crate) fn yaml() -> String {
    format!("{LIST}:\n  {NOTIFY}: true\n")
}

/// A boolean of YAML 1.1, in any letter case.
fn boolean(value: &Yaml) -> Option<bool> {
    match value.as_str().map(str::to_lowercase).as_deref() {
        Some("true" | "yes" | "on") => Some(true),
        Some("false" | "no" | "off") => Some(false),
        _ => value.as_bool(),
    }
}

/// Turns a `Feature_list` of names and booleans into a blob. Also returns the unknown names.
pub(crate) fn blob(text: &str) -> Result<(Vec<u8>, Vec<String>)> {
    // YAML forbids indenting with tabs, which editors do all the same.
    let text = text.trim_start_matches('\u{feff}').replace('\t', "  ");
    let documents = YamlLoader::load_from_str(&text)
        .or_else(|error| invalid(format!("line {}: {}", error.marker().line(), error.info())))?;
    let document = documents.iter().find(|document| !document[LIST].is_badvalue());
    let Some(document) = document else { return invalid(format!("there is no `{LIST}:`")) };
    let refuse = |name: &str, expected: &str| {
        let line = text
            .lines()
            .position(|line| line.split('#').next().is_some_and(|line| line.contains(name)));
        invalid(format!("line {}: `{name}` takes {expected}", line.unwrap_or(0) + 1))
    };
    let list = match &document[LIST] {
        // Attributes that are not indented stand beside the list.
        Yaml::Null => document,
        list => list,
    };
    let Some(list) = list.as_hash() else {
        return refuse(LIST, "lines of `NAME: true` or `NAME: false`");
    };
    let (mut notifies, mut unknown) = (false, Vec::new());
    for (name, value) in list {
        match (name.as_str(), boolean(value)) {
            (Some(LIST), _) => {}
            (Some(NOTIFY), Some(value)) => notifies = value,
            (Some(name), Some(_)) => unknown.push(name.into()),
            (Some(name), None) => return refuse(name, "true or false"),
            (None, _) => return refuse(LIST, "names as its keys"),
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_the_list_gives_the_same_blob() {
        let expected = blob(&yaml()).unwrap();
        assert!(notifies(&expected.0).unwrap());
        for text in [
            "Feature_list: {Generating_Empty_CQE: true}",
            "%YAML 1.2\n---\nFeature_list:\n  Generating_Empty_CQE: True\n...\n",
            "\u{feff}# why\r\nFeature_list:\r\n\t'Generating_Empty_CQE': \"YES\"\r\n",
            "Feature_list:\nGenerating_Empty_CQE: on",
        ] {
            assert_eq!(blob(text).unwrap(), expected, "{text}");
        }
        assert!(!notifies(&blob("Feature_list:").unwrap().0).unwrap());
    }

    #[test]
    fn a_wrong_file_is_refused_with_its_line() {
        for (text, cause) in [
            ("", "no `Feature_list:`"),
            ("Feature_list: [a]", "line 1: `Feature_list` takes lines"),
            ("Feature_list:\n  a: 1\n   b: 2\n", "line 3"),
        ] {
            let error = blob(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
