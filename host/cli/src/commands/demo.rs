//! `mortise demo`: a seller's question, put to a sample shop.

use std::fs;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use jiff::civil::Date;
use jiff::{ToSpan, ZonedDateTime};
use mortise::{
    Config, Conversation, Event, Home, Message, Model, Observer, ScriptedModel, SessionChoice,
    Setup,
};
use serde_json::{Value, json};

use crate::terminal::{one_line, print};

const QUESTION: &str = "Which SKU sold best last month?";
const SKUS: &[&str] =
    &["MUG-350", "TEA-SENCHA", "KETTLE-1L", "FILTER-100", "BEANS-250", "GRINDER-S"];
const DAYS_OF_ORDERS: usize = 100;
const TOOLS: [&str; 3] = ["query_sales", "sql", "current_time"];

const SCRIPT_NAME: &str = "the demo";
const SCRIPTED: &str = "No model is configured, so the model's turns are scripted. The loop, the sandbox and the query\n\
                        are real, and the figures come from the query. Pass --model to use a real model.";

pub async fn run(home: &Home, mut setup: Setup) -> Result<ExitCode> {
    let config = Config::load(home)?;
    let today = ZonedDateTime::now().date();
    let directory = mortise::temporary_directory()?;
    let shop = directory.path().join("orders.csv");
    let lines = export(today);
    fs::write(&shop, lines.join("\r\n"))?;
    print(&format!(
        "A sample shop's export, orders.csv, with {} orders over the last {DAYS_OF_ORDERS} days:\n\n  {}\n  …\n\n",
        lines.len() - 1,
        lines[..3].join("\n  ")
    ))?;

    setup.session = SessionChoice::Unsaved;
    setup.fallback_model = Some(script(today)?);
    setup.tools.databases.push(("sales".into(), shop.to_string_lossy().into_owned()));
    setup.tools.tools.get_or_insert_with(|| TOOLS.map(String::from).into());
    let observer: Observer = Arc::new(|event| {
        crate::remarks::remark(event);
        _ = match event {
            Event::ToolExecutionStart(call) => print(&one_line(&format!(
                "  → {} {}",
                call.name,
                Value::from(call.arguments.clone())
            ))),
            Event::ToolExecutionEnd { result, .. } => {
                print(&format!("  ← {}\n\n", one_line(&result.text())))
            }
            _ => Ok(()),
        };
    });
    let mut conversation =
        Conversation::open(home, &config, setup, observer, &super::on_compile).await?;
    if conversation.handle().state().model.id == SCRIPT_NAME {
        print(SCRIPTED)?;
    }
    print(&format!("\n> {QUESTION}\n\n"))?;
    super::print::answer(conversation.prompt(Message::user(QUESTION)).await?)
}

/// Quantities are a fixed function of the day, so the best seller changes from month to month.
fn export(today: Date) -> Vec<String> {
    let mut lines = vec!["Order,Created at,SKU,Quantity".to_owned()];
    for day in today.series(-1.day()).take(DAYS_OF_ORDERS) {
        for (place, sku) in (1..).zip(SKUS) {
            let demand = (i32::from(day.month()) + place) % 6 + 2;
            let quantity = 1 + (i32::from(day.day_of_year()) * 31 + place * 17) % demand;
            let time = format!("{} {:02}:30", day.strftime("%d/%m/%Y"), 20 - 2 * place);
            lines.push(format!("#{},{time},{sku},{quantity}", 2000 - lines.len()));
        }
    }
    lines
}

fn script(today: Date) -> Result<Arc<dyn Model>> {
    let end = today.first_of_month().yesterday()?;
    let arguments = json!({
        "start": end.first_of_month().to_string(),
        "end": end.to_string(),
        "limit": 3,
        "columns": { "qty": "Quantity", "date": "Created at" },
    });
    let answer = "{{result/rows/0/sku}} sold best in MONTH, with {{result/rows/0/sold}} units. \
                  {{result/rows/1/sku}} came next, with {{result/rows/1/sold}}.";
    let turns = json!([
        { "calls": [{ "name": "query_sales", "arguments": arguments }] },
        { "text": answer.replace("MONTH", &end.strftime("%B %Y").to_string()) },
    ]);
    Ok(Arc::new(ScriptedModel::parse(SCRIPT_NAME, &turns.to_string())?))
}
