//! Putting an item into a list in a JSON settings file, and taking it out. All else keeps its bytes.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;

use crate::tree::disk::without_bom;

/// Returns the new text, and how many of `keys` were there already.
pub fn insert(text: &str, keys: &[String], value: &Value) -> Result<(String, usize), String> {
    edit(text, |top| {
        let existing = objects_along(top, keys)
            .iter()
            .zip(keys)
            .filter(|(one, key)| one.get(key).is_some())
            .count();
        let (last, above) = keys.split_last()?;
        let parent =
            above.iter().try_fold(top.clone(), |one, key| one.object_value_or_create(key))?;
        let list = parent.array_value_or_create(last)?;
        if !list.elements().iter().any(|item| is(item, value)) {
            list.insert(0, input(value));
        }
        Some(existing)
    })
}

/// Keys past the first `existing` go too, where that leaves them empty.
pub fn remove(
    text: &str,
    keys: &[String],
    value: &Value,
    existing: usize,
) -> Result<String, String> {
    let edited = edit(text, |top| {
        let objects = objects_along(top, keys);
        let list = objects.get(keys.len() - 1).and_then(|one| one.array_value(keys.last()?));
        let items = list.iter().flat_map(|list| list.elements());
        for item in items.filter(|item| is(item, value)) {
            let opening = item.previous_sibling().filter(CstNode::is_token);
            item.remove();
            // On one line, the space that came with the item would stay behind.
            let space = opening.and_then(|one| one.next_sibling()).filter(CstNode::is_whitespace);
            space.into_iter().for_each(CstNode::remove);
        }
        for (object, key) in objects.iter().zip(keys).skip(existing).rev() {
            let property = object.get(key);
            let is_empty = |one: &_| {
                jsonc_parser::cst::CstObjectProp::value(one)
                    .is_some_and(|value| value.children_exclude_trivia_and_tokens().is_empty())
            };
            property.filter(is_empty).into_iter().for_each(|one| one.remove());
        }
        Some(())
    });
    edited.map(|(text, ())| text)
}

fn edit<T>(
    text: &str,
    change: impl FnOnce(&CstObject) -> Option<T>,
) -> Result<(String, T), String> {
    let json = without_bom(text);
    let root = CstRootNode::parse(json, &ParseOptions::default());
    let root = root.map_err(|error| format!("it is not valid JSON ({error})"))?;
    let result = root.object_value_or_create().and_then(|top| change(&top));
    let result = result.ok_or("one of its settings has an unexpected type")?;
    Ok((format!("{}{root}", &text[..text.len() - json.len()]), result))
}

/// The object in which each key is to be looked up, as far as there is one.
fn objects_along(top: &CstObject, keys: &[String]) -> Vec<CstObject> {
    let mut keys = keys[..keys.len() - 1].iter();
    std::iter::successors(Some(top.clone()), |object| object.object_value(keys.next()?)).collect()
}

fn is(item: &CstNode, value: &Value) -> bool {
    item.to_serde_value().as_ref() == Some(value)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(all) => {
            CstInputValue::Object(all.iter().map(|(k, v)| (k.clone(), input(v))).collect())
        }
    }
}
