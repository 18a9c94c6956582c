//! Templates, and the defaults that new sessions copy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    edit::Edit,
    on_or_off, table,
    transaction::{Answer, Step, Transaction},
};
use crate::{
    api::Failure,
    language::Language,
    policy::{Rule, View},
    records::{GLOBAL_KEY, Global, TEMPLATES_KEY, Template, Templates},
    text,
};

const EXCHANGE_VERSION: u32 = 2;
const MAX_NAME_BYTES: usize = 200;

#[derive(Deserialize, Serialize)]
struct Exchange {
    version: u32,
    templates: BTreeMap<String, Template>,
}

pub fn check_name(language: Language, name: &str) -> Result<(), Failure> {
    if !name.trim().is_empty() && name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control) {
        return Ok(());
    }
    Err(failure!(
        language,
        "invalid-name",
        "A name has 1 to {MAX_NAME_BYTES} bytes and no control characters.",
        "名称须为 1 到 {MAX_NAME_BYTES} 字节，且不含控制字符。"
    ))
}

/// The session's own choices: tools that it switched off, alone or by group, and guest mode.
fn capture(view: &View<'_>) -> Template {
    let by_group = view.tools().into_iter().filter(|(_, rule)| matches!(rule, Rule::GroupSwitch(_, false)));
    let alone = view.layers().flat_map(|layer| &layer.switches.tools).filter(|(_, on)| !**on).map(|(name, _)| name);
    Template { tools: alone.chain(by_group.map(|(tool, _)| &tool.name)).cloned().collect(), guest: view.guest() }
}

fn describe(language: Language, template: &Template) -> String {
    let guest = on_or_off(language, template.guest);
    let tools = if template.tools.is_empty() { say!(language, "none", "无") } else { text::list(&template.tools) };
    say!(language, "guest mode {guest}; tools off: {tools}", "访客模式：{guest}；关闭的工具：{tools}")
}

fn find(tx: &Transaction, name: &str) -> Step<Template> {
    let Templates(mut all) = tx.read(TEMPLATES_KEY)?;
    let (shown, names) = (text::line(name, MAX_NAME_BYTES), text::list(all.keys()));
    let missing = || {
        failure!(
            tx.language,
            "unknown-template",
            "There is no template \"{shown}\". Saved: [{names}]",
            "没有名为“{shown}”的模板。已保存：[{names}]"
        )
    };
    Ok(all.remove(name).ok_or_else(missing)?)
}

pub fn list(tx: &Transaction) -> Step<Answer> {
    tx.need([TEMPLATES_KEY, GLOBAL_KEY])?;
    let (Templates(all), global): (_, Global) = (tx.read(TEMPLATES_KEY)?, tx.read(GLOBAL_KEY)?);
    let text = match all.is_empty() {
        true => {
            say!(tx.language, "No templates yet. Make one with `save NAME`.", "还没有模板。可用 `save 名称` 保存一个。")
        }
        false => table(all.iter().map(|(name, template)| vec![name.clone(), describe(tx.language, template)])),
    };
    Ok(Answer { data: json!({"templates": all, "defaults": global.defaults}), text })
}

pub fn save(tx: &mut Transaction, view: &View<'_>, name: &str) -> Step<Answer> {
    check_name(tx.language, name)?;
    let template = capture(view);
    let described = describe(tx.language, &template);
    tx.update(TEMPLATES_KEY, |Templates(all)| _ = all.insert(name.to_owned(), template))?;
    Ok(say!(tx.language, "Saved the template {name}: {described}", "已保存模板 {name}：{described}").into())
}

pub fn apply(tx: &mut Transaction, view: &View<'_>, name: &str) -> Step<Answer> {
    let template = find(tx, name)?;
    let (mut off, mut unmatched) = (BTreeMap::new(), Vec::new());
    for listed in &template.tools {
        let tools = view.named(listed);
        off.extend(tools.iter().map(|(_, tool)| (tool.name.clone(), false)));
        if tools.is_empty() {
            // It is kept, in case such a tool appears later.
            off.insert(listed.clone(), false);
            unmatched.push(listed);
        }
    }
    let mut answer = Edit::new(view).apply(tx, |switches, _| {
        (switches.tools, switches.guest) = (off, template.guest);
        switches.groups.clear();
    })?;
    if !unmatched.is_empty() {
        let names = text::list(&unmatched);
        answer.text +=
            &say!(tx.language, "\nThese names match no tool here: {names}", "\n这些名称在此没有对应的工具：{names}");
    }
    answer.data["unmatched"] = json!(unmatched);
    Ok(answer)
}

pub fn delete(tx: &mut Transaction, name: &str) -> Step<Answer> {
    find(tx, name)?;
    tx.update(TEMPLATES_KEY, |Templates(all)| _ = all.remove(name))?;
    Ok(say!(tx.language, "Deleted the template {name}.", "已删除模板 {name}。").into())
}

pub fn export(tx: &Transaction) -> Step<Answer> {
    let Templates(templates) = tx.read(TEMPLATES_KEY)?;
    let data = json!(Exchange { version: EXCHANGE_VERSION, templates });
    Ok(Answer { text: format!("{data:#}"), data })
}

pub fn import(tx: &mut Transaction, json: &str) -> Step<Answer> {
    let language = tx.language;
    let refuse = |cause: String| {
        failure!(language, "invalid-templates", "Nothing was imported: {cause}.", "未导入任何内容：{cause}。")
    };
    let Exchange { version, templates } =
        serde_json::from_str(json).map_err(|error| refuse(text::line(&error.to_string(), 300)))?;
    if version != EXCHANGE_VERSION {
        return Err(refuse(say!(language, "the version is {version}, not 2", "版本为 {version}，而不是 2")).into());
    }
    templates.keys().try_for_each(|name| check_name(language, name))?;
    let Templates(old) = tx.read(TEMPLATES_KEY)?;
    let replaced: Vec<_> =
        templates.iter().filter(|(name, new)| old.get(*name).is_some_and(|old| old != *new)).map(|(n, _)| n).collect();
    let (imported, replaced_names) = (text::list(templates.keys()), text::list(&replaced));
    let mut text = say!(language, "Imported: {imported}", "已导入：{imported}");
    if !replaced.is_empty() {
        text += &say!(language, "\nReplaced: {replaced_names}", "\n已替换：{replaced_names}");
    }
    let data = json!({"imported": templates.keys().collect::<Vec<_>>(), "replaced": replaced});
    tx.update(TEMPLATES_KEY, |Templates(all)| all.extend(templates))?;
    Ok(Answer { data, text })
}

pub fn save_defaults(tx: &mut Transaction, view: &View<'_>) -> Step<Answer> {
    change_defaults(tx, |defaults| *defaults = capture(view))
}

pub fn change_defaults(tx: &mut Transaction, change: impl FnOnce(&mut Template)) -> Step<Answer> {
    let changed = tx.update(GLOBAL_KEY, |global: &mut Global| change(&mut global.defaults))?;
    let defaults = tx.read::<Global>(GLOBAL_KEY)?.defaults;
    let described = describe(tx.language, &defaults);
    let text = say!(tx.language, "New sessions start with {described}", "新会话的初始状态：{described}");
    Ok(Answer { data: json!({"changed": changed, "defaults": defaults}), text })
}
