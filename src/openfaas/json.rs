//! Reads request bodies as Go does: field names in any case, and `null` for "not given".

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

/// A request body whose field names are known.
pub trait Request: DeserializeOwned {
    const FIELDS: &'static [&'static str];
}

/// Why [`parse`] refused a body. The text is sent to the client.
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("the body is not valid JSON: {0}")]
    Syntax(serde_json::Error),
    #[error("the body must be a JSON object")]
    NotAnObject,
    #[error("the body gives `{0}` twice, with different values")]
    Repeated(&'static str),
    // The value is left out, since it may be a secret.
    #[error("`{0}` in the body has the wrong type")]
    WrongType(String),
}

pub fn parse<T: Request>(body: &[u8]) -> Result<T, JsonError> {
    let body = body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(body);
    let Value::Object(given) = serde_json::from_slice(body).map_err(JsonError::Syntax)? else {
        return Err(JsonError::NotAnObject);
    };
    let mut fields = Map::new();
    for (key, value) in given {
        match T::FIELDS.iter().find(|field| same_to_go(field, &key)) {
            None => {
                fields.insert(key, value);
            }
            Some(_) if value.is_null() => {}
            Some(field) if fields.get(*field).is_some_and(|first| *first != value) => {
                return Err(JsonError::Repeated(field));
            }
            Some(field) => {
                fields.insert((*field).to_owned(), value);
            }
        }
    }
    serde_path_to_error::deserialize(Value::Object(fields))
        .map_err(|error| JsonError::WrongType(error.path().to_string()))
}

/// Go also folds the long s and the Kelvin sign. Passed on as an unknown field, `nameſpace`
/// would override the namespace that was authorized.
fn same_to_go(field: &str, key: &str) -> bool {
    let fold = |letter: char| match letter {
        'ſ' => 's',
        '\u{212A}' => 'k',
        other => other.to_ascii_lowercase(),
    };
    field.chars().map(fold).eq(key.chars().map(fold))
}

/// Go writes an empty map or list as `null`.
pub fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Ok(Option::<T>::deserialize(deserializer)?.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::openfaas::Deployment;

    #[test]
    fn reads_field_names_as_go_does() {
        let body = r#"{"Service":"a","IMAGE":"b","nameſpace":"c","labels":null,"later":1}"#;
        let request: Deployment = parse(body.as_bytes()).unwrap();
        assert_eq!(
            serde_json::to_string(&request).unwrap(),
            r#"{"service":"a","image":"b","namespace":"c","labels":{},"annotations":{},"later":1}"#
        );
    }

    #[test]
    fn refuses_spellings_that_disagree() {
        let error = parse::<Deployment>(br#"{"namespace":"a","Namespace":"b"}"#).unwrap_err();
        assert!(matches!(error, JsonError::Repeated("namespace")));
    }

    #[test]
    fn names_a_mistyped_field_without_its_value() {
        let error = parse::<Deployment>(br#"{"envVars":{"PIN":1234}}"#).unwrap_err();
        assert_eq!(error.to_string(), "`envVars.PIN` in the body has the wrong type");
    }
}
