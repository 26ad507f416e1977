// Appended to plugin.rs. An author's tests of that plugin, which `cargo test` runs against the fakes.

#[cfg(test)]
mod faked {
    use mortise_sdk::conversation::{Call, Description, Message};
    use mortise_sdk::testing::{Answer, Conversation, Host, Response, Steering, Task, rows};
    use serde_json::json;

    use super::*;

    fn call(host: &Host, tool: &str, text: &str) -> String {
        let reply = host.call(tool, &json!({ "text": text }));
        reply.map_or_else(|error| format!("error: {error}"), |reply| reply.text)
    }

    #[test]
    fn http() {
        let host = Host::start();
        assert!(call(&host, "post", "http://a.test/").contains("use Host::on_http"));
        host.on_http(|request| match request.url.as_str() {
            "http://a.test/" => Response::new(307, "").header("Location", "http://b.test/"),
            _ => Response::new(201, request.body.len().to_string()),
        });
        assert_eq!(call(&host, "post", "http://a.test/"), "201 10000");
        let requests = host.requests();
        assert_eq!([requests[1].header("X-Key"), requests[2].header("x-key")], [Some("{{secret:TOKEN}}"), None]);
    }

    #[test]
    fn sql() {
        let host = Host::start();
        host.on_sql("shop", |_, bound| Ok(rows(&["sku", "sold"], &[params![bound[0].clone(), 5], params!["b", 1]])));
        assert_eq!(call(&host, "total", "tea"), "tea 5");
        assert!(sql::query_first(1, "shop", "", params![1]).unwrap().truncated);
        host.on_sql("orders.csv", |statement, _| bail!("no {statement}"));
        let query = sql::Query::new(sql::Source::File("orders.csv".into()), "SELECT");
        assert_eq!(query.run().unwrap_err().to_string(), "no SELECT");
    }

    #[test]
    fn state_in_each_scope() {
        let host = Host::start();
        state::set("key", &7).unwrap();
        state::workspace::set("key", &2).unwrap();
        assert_eq!(call(&host, "keep", "key"), "1 gone,key 1|3 gone,key 1");
        assert_eq!(state::get("key").unwrap(), Some(7));
        Host::start();
        assert_eq!(state::get::<u32>("key").unwrap(), None);
    }

    #[test]
    fn the_user() {
        let host = Host::start();
        host.answer([Answer::Confirm(true), Answer::Choose(1), Answer::TimeOut]);
        assert_eq!(call(&host, "interview", "Sure?"), "1 1 timed-out invalid nobody-there");
        assert_eq!(host.questions(), ["Sure?", "Which?", "Name?", "Quick?"]);
        assert_eq!((host.notices(), host.status()), (vec!["asked Sure?".into()], None));
    }

    #[test]
    fn the_model() {
        let host = Host::start();
        host.on_model(|task| match task {
            Task::Ask { instructions, .. } => Ok(instructions.clone()),
            Task::Agent { prompt, options } => Ok(format!("{prompt} {:?}", options.max_turns)),
        });
        assert_eq!(call(&host, "consult", "this"), "Be brief.|Echo this Some(3)");
    }

    #[test]
    fn tools_programs_and_grants() {
        let host = Host::start();
        host.on_tool("echo", |arguments| Ok(arguments.to_string()));
        host.on_tool("fail", |_| bail!("no"));
        assert_eq!(call(&host, "delegate", "a"), r#"2 echo 1 {"text":"a"}"#);
        host.on_program("printf", |words| process::Finished { stdout: words[1].into(), ..Default::default() });
        assert_eq!(call(&host, "native", "a b"), "a b");
        assert_eq!((call(&host, "echo", "a"), host.progress()), ("a".into(), "halfway".into()));
        host.deny("read:a");
        assert!(mortise_sdk::request("read:a").is_err() && mortise_sdk::request("read:b").is_ok());
    }

    #[test]
    fn the_conversation() {
        let host = Host::start();
        let calls = vec![Call { tool: "observe".into(), arguments: json!({ "text": "a" }), ..Call::default() }];
        host.set_conversation(Conversation {
            description: Description { model: "a/b".into(), ..Description::default() },
            messages: vec![
                Message { role: "user".into(), ..Message::default() },
                Message { role: "assistant".into(), calls, ..Message::default() },
            ],
            ..Conversation::default()
        });
        assert_eq!(call(&host, "observe", ""), "a/b 0 0\nuser,assistant\nassistant observe a\n0 \n");
        assert_eq!(drive("send").unwrap(), Reply::default());
        assert_eq!(host.steering(), [Steering::Send("sent".into()), Steering::FollowUp("followed".into())]);
    }
}
