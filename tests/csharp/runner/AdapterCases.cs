static class AdapterCases
{
    // The documentation's fragment.
    public static void AnActiveAdapterGivesPeftsLogits()
    {
        using var config = new Config(Fact<string>("adaptable"));
        config.Overlay("""
            {"model": {"decoder": {"session_options": {"tokenmill.weights": "original", "tokenmill.kv": "fp32"}}}}
            """);
        using var model = new Model(config);
        using var adapters = new Adapters(model: model);
        adapters.LoadAdapter(adapterPath: Fact<string>("adapter"), adapterName: "my_adapter");
        using var generator = new Generator(model, Params(model));
        generator.SetActiveAdapter(adapters: adapters, adapterName: "my_adapter");
        generator.AppendTokens(Fact<int[]>("adapted_prompt"));
        Close(generator.GetLogits().GetData<float>(), Fact<float[]>("adapted_logits"));

        Fails(() => adapters.UnloadAdapter("my_adapter"), "my_adapter");
        generator.Dispose();
        adapters.UnloadAdapter(adapterName: "my_adapter");
        Fails(() => adapters.LoadAdapter("absent é", "other"), "absent é");
    }

    public static async Task AChatTakesAnAdapterAndOutlivesIt()
    {
        using var model = new Model(Fact<string>("adaptable"));
        using var chat = new Tokenmill.Chat(model, new() { Raw = true, MaxNewTokens = 8 });
        string plain = await chat.SendAsync("Hello").ReadToEndAsync();
        using (var adapters = new Adapters(model))
        {
            adapters.LoadAdapter(Fact<string>("adapter"), "my_adapter");
            chat.SetActiveAdapter(adapters, "my_adapter");
        }
        chat.ClearHistory();
        True(await chat.SendAsync("Hello").ReadToEndAsync() != plain);
    }
}
