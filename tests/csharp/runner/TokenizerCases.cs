static class TokenizerCases
{
    public static void TextInAnyScriptGoesThereAndBack()
    {
        using var config = new Config(Folder);
        foreach (Tokenizer tokenizer in new[] { TinyTokenizer, new(config), new(Folder) })
        {
            Same(tokenizer.Encode(str: Text)[0], Prompt);
            Equal(tokenizer.Decode(sequence: Prompt), Text);
        }
    }

    public static void AStreamGivesOnlyWholeCharacters()
    {
        using TokenizerStream stream = TinyTokenizer.CreateStream();
        string[] pieces = [.. Prompt.Select(id => stream.Decode(token: id))];
        Equal(string.Concat(pieces), Text);
        True(pieces.Contains(""));
    }

    public static void NullIsEmptyTextAndALoneSurrogateIsReplaced()
    {
        Equal(TinyTokenizer.Encode(null!)[0].Length, 0);
        Equal(TinyTokenizer.Decode([]), "");
        Equal(TinyTokenizer.Decode(TinyTokenizer.Encode("a\ud83db")[0]), "a\ufffdb");
    }

    public static void ABatchIsNotPadded()
    {
        string[] texts = ["Hello", Text, ""];
        using Sequences rows = TinyTokenizer.EncodeBatch(strings: texts);
        Equal(rows.NumSequences, 3ul);
        Same(rows[0], [Fact<int>("hello")]);
        Same(rows[1], Prompt);
        Same<string>(TinyTokenizer.DecodeBatch(sequences: rows), texts);
        Equal(TinyTokenizer.EncodeBatch([]).NumSequences, 0ul);
    }

    public static void SequencesGrowAndCheckTheirIndex()
    {
        using Sequences rows = TinyTokenizer.Encode(Text);
        ReadOnlySpan<int> before = rows[0];
        rows.Append(token: 7, sequenceIndex: 0);
        Same(rows[sequenceIndex: 0], [.. Prompt, 7]);
        Same(before, Prompt);
        Throws<ArgumentOutOfRangeException>(() => _ = rows[1], "sequenceIndex");
        Throws<ArgumentOutOfRangeException>(() => rows.Append(7, ulong.MaxValue), "sequenceIndex");
    }

    public static void SpecialTokensComeFromTheConfig()
    {
        using var config = new Config(Folder);
        config.Overlay("""
            {"model": {"bos_token_id": 3, "pad_token_id": 4, "eos_token_id": [5],
                       "bot_token_id": 6, "eot_token_id": 7, "bor_token_id": 8, "eor_token_id": 9}}
            """);
        using var marked = new Tokenizer(config);
        Same(marked.GetEosTokenIds(), [2, 5]);
        Equal((marked.GetBosTokenId(), marked.GetPadTokenId()), (3, 4));
        Equal((marked.GetBotTokenId(), marked.GetEotTokenId()), (6, 7));
        Equal((marked.GetBorTokenId(), marked.GetEorTokenId()), (8, 9));
        Fails(() => TinyTokenizer.GetBotTokenId(), "bot_token_id");
    }

    public static void ATokenIsLookedUpByItsSpelling() =>
        Equal((TinyTokenizer.ToTokenId("Hello"), TinyTokenizer.ToTokenId("no such token")), (Fact<int>("hello"), -1));

    public static void OptionsReachTheTokenizer()
    {
        using var tokenizer = new Tokenizer(model: TinyModel);
        Equal(tokenizer.Decode([2]), "");
        tokenizer.UpdateOptions(options: new()
        {
            ["skip_special_tokens"] = "false",
            ["chat_template_kwargs"] = """{"mood": "gai 😀"}""",
        });
        Equal(tokenizer.Decode([2]), "<|im_end|>");
        Equal(tokenizer.ApplyChatTemplate("{{ mood }}", "[]", null, false), "gai 😀");
        Fails(() => tokenizer.UpdateOptions(new() { ["colour"] = "red" }), "colour");
    }

    public static void ATemplateIsAppliedUnderEitherSpelling()
    {
        const string Messages = """[{"role": "system", "content": "é"}, {"role": "user", "content": "你好"}]""";
        const string Turns = "<|im_start|>system\né<|im_end|>\n<|im_start|>user\n你好<|im_end|>\n";
        Equal(TinyTokenizer.ApplyChatTemplate("", Messages, "", false), Turns);
        Equal(
            TinyTokenizer.ApplyChatTemplate(
                template_str: null, messages: Messages, tools: null, add_generation_prompt: true),
            Turns + "<|im_start|>assistant\n");
        Equal(
            TinyTokenizer.ApplyChatTemplate(
                template: "{{ tools[0].name }} {{ add_generation_prompt }}", messages: Messages,
                tools: """[{"name": "clock"}]""", addGenerationPrompt: true),
            "clock True");
    }
}
