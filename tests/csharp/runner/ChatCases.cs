using System.Text.Json.Nodes;
using Tokenmill;

static class ChatCases
{
    private const string Answer = "Un, 二, 🥉";

    private static readonly Tool s_weather = new("天気", "Says \"sun\"", """{"type": "object", "a": 1.50}""");

    public static async Task AReplyStreamsAndJoinsTheHistory()
    {
        using var chat = new Chat(Fact<string>("counter"), new ChatOptions { System = "Hi" });
        ChatReply reply = chat.SendAsync("Où? 😀");
        Equal((reply.StopReason, reply.Usage), (StopReason.None, new ChatUsage()));
        Same<string>(await Read(reply), ["Un", ", 二", ", 🥉"]);
        Equal((reply.Text, reply.Reasoning, reply.StopReason), (Answer, "", StopReason.End));
        Same<string>(Contents(chat), ["Où? 😀", Answer]);

        int prompt = "system: Hi\nuser: Où? 😀\nassistant:"u8.Length;
        Equal((reply.Usage.PromptTokens, reply.Usage.CachedTokens, reply.Usage.GeneratedTokens), (prompt, 0, 3));
        True(reply.Usage.PromptTime > TimeSpan.Zero && reply.Usage.GenerationTime > TimeSpan.Zero);

        ChatReply second = chat.SendAsync("More");
        Equal(await second.ReadToEndAsync(), Answer);
        Equal((second.Usage.CachedTokens, reply.Usage.PromptTokens), (prompt, prompt));
        Equal((await Read(second)).Length, 0);
    }

    public static async Task OptionsShapeAReply()
    {
        using Chat chat = Counter();
        ChatReply stopped = chat.SendAsync("Go", new ChatOptions { Stop = ["🥉"], Logprobs = 2, CacheSalt = "a" });
        Equal((await stopped.ReadToEndAsync(), stopped.StopReason), ("Un, 二, ", StopReason.StopString));
        Equal((stopped.Logprobs[0].Token, stopped.Logprobs[0].TopLogprobs.Count), ("Un", 2));

        var banned = new Dictionary<int, double> { [stopped.Logprobs[0].Id] = -100 };
        ChatOptions biased = new() { LogitBias = banned, MaxNewTokens = 1, FrequencyPenalty = 1, PresencePenalty = 1 };
        True(await chat.SendAsync("Go", biased).ReadToEndAsync() != "Un");
        Equal(await chat.SendAsync("Go", new ChatOptions { JsonSchema = """{"const": [1]}""" }).ReadToEndAsync(), "[1]");
        Equal(await chat.SendAsync("Go", new ChatOptions { Regex = "é{2}" }).ReadToEndAsync(), "éé");
        Equal(await chat.SendAsync("Go", new ChatOptions { LarkGrammar = "start: \"a\"" }).ReadToEndAsync(), "a");
        ChatOptions chosen = new() { Tools = [s_weather], ToolChoice = ToolChoice.Named("x") };
        Fails(() => chat.SendAsync("Go", chosen), "names \"x\"");
    }

    public static async Task TheHistoryIsSavedRestoredAndCleared()
    {
        using Chat chat = Counter(), other = Counter();
        await chat.SendAsync("One").ReadToEndAsync();
        other.SetHistory(chat.GetHistory());
        await other.SendAsync("Two").ReadToEndAsync();
        Same<string>(Contents(other), ["One", Answer, "Two", Answer]);
        chat.ClearHistory();
        Equal(chat.GetHistory(), "[]");
    }

    public static async Task ImagesGoWithAMessageOrAHistory()
    {
        using var chat = new Chat(Fact<string>("seer"), new ChatOptions { MaxNewTokens = 6 });
        using var other = new Chat(Fact<string>("seer"), new ChatOptions { MaxNewTokens = 6 });
        using var images = Images.Load([Fact<string>("picture")]);
        Equal(await chat.SendAsync(images, "Où?").ReadToEndAsync(), Fact<string>("seen"));

        Fails(() => other.SetHistory(chat.GetHistory()), "does not hold");
        other.SetHistory(chat.GetHistory(), images);
        Equal(await other.SendAsync("So?").ReadToEndAsync(), await chat.SendAsync("So?").ReadToEndAsync());
        using Chat blind = Counter();
        Fails(() => blind.SendAsync(images, "Où?"), "takes no images");
    }

    public static async Task AReplysOptionsReplaceOnlyThoseThatTheySet()
    {
        using Chat chat = Counter(new() { MaxNewTokens = 2 });
        ChatReply limited = chat.SendAsync("a", new ChatOptions { MaxNewTokens = 1 });
        Equal((await limited.ReadToEndAsync(), limited.StopReason), ("Un", StopReason.MaxNewTokens));
        Equal(await chat.SendAsync("b", new ChatOptions { Temperature = 0 }).ReadToEndAsync(), "Un, 二");

        int prompt = "user: c\nassistant:".Length;
        ChatReply cramped = chat.SendAsync("c", new ChatOptions { MaxContextTokens = prompt + 1 });
        await cramped.ReadToEndAsync();
        Equal((cramped.StopReason, cramped.Usage.DroppedMessages), (StopReason.ContextFull, 4));
    }

    public static void EachOptionReachesTheLibrary()
    {
        using Chat chat = Counter();
        void Refused(ChatOptions options, string part) => Fails(() => chat.SendAsync("Hi", options), part);
        Refused(new() { Temperature = -1 }, "temperature");
        Refused(new() { TopK = -1 }, "top_k");
        Refused(new() { TopP = 1.5 }, "top_p");
        Refused(new() { Seed = -1 }, "seed");
        Refused(new() { RepetitionPenalty = 0 }, "repetition_penalty");
        Refused(
            new() { Template = "{{ raise_exception(mood ~ '!') }}", TemplateVariables = new() { ["mood"] = "é😀" } },
            "é😀!");
        Refused(
            new() { Template = "{{ raise_exception(tools | tojson) }}", Tools = [s_weather] },
            """{"name": "天気", "description": "Says \"sun\"", "parameters": {"type": "object", "a": 1.5}}""");
    }

    public static async Task ARawChatContinuesTextAsAGeneratorDoes()
    {
        using var chat = new Chat(TinyModel, new ChatOptions { Raw = true, MaxNewTokens = 16 });
        Equal(Text + await chat.SendAsync(Text).ReadToEndAsync(), TinyTokenizer.Decode(Continued));
    }

    public static async Task BadInputIsRefusedAndTheChatGoesOn()
    {
        Fails(() => new Chat(Folder + "/absent"), "/absent");
        using Chat chat = Counter();
        Throws<ArgumentNullException>(() => chat.SendAsync(null!), "message");
        Throws<ArgumentException>(() => chat.SendAsync("a\0b"), "NUL at index 1");
        Throws<ArgumentException>(() => Counter(new() { Tools = [new("clock", "", "{")] }), "clock");
        Fails(() => chat.AddToolResult(new ToolCall("never made", "", ""), ""), "never made");
        Equal(await chat.SendAsync("a").ReadToEndAsync(), Answer);
        Same<string>(Contents(chat), ["a", Answer]);
    }

    public static async Task AFailedRunThrowsFromTheLoop()
    {
        using var chat = new Chat(Fact<string>("toy"), new ChatOptions { Raw = true });
        ChatReply reply = chat.SendAsync("!");
        Throws<OnnxRuntimeGenAIException>(Read(reply), "needs the input");
        Equal((reply.StopReason, chat.GetHistory(), await reply.ReadToEndAsync()), (StopReason.None, "[]", ""));
    }

    public static async Task ReasoningAndCallsAreKeptOutOfTheText()
    {
        using var chat = new Chat(Fact<string>("caller"), new ChatOptions { Tools = [s_weather] });
        ChatReply reply = chat.SendAsync("Rain?");
        Same<string>(await Read(reply), ["Looking."]);
        Equal((reply.Reasoning, reply.StopReason), ("Hmm.", StopReason.ToolCalls));
        ToolCall call = reply.ToolCalls.Single();
        Equal((call.Name, call.Arguments), ("天気", """{"city": "東京"}"""));

        chat.AddToolResult(call, "21 °C");
        Equal((string?)JsonNode.Parse(chat.GetHistory())![2]!["tool_call_id"], call.Id);
        ReplyPiece[] pieces = await Read(chat.ContinueAsync().ReadPiecesAsync());
        Equal(
            string.Join(' ', pieces.Select(piece => $"{piece.Kind}:{piece.Text}")),
            $"Reasoning:Hmm. Text:Looking. ToolCall:{call.Arguments}");
        Same<string>(Contents(chat), ["Rain?", "Looking.", "21 °C", "Looking."]);
    }

    public static async Task EitherTokenCancelsAReplyAndNoLaterOne()
    {
        using Chat chat = Counter();
        foreach (bool whenSending in new[] { true, false })
        {
            using var source = new CancellationTokenSource();
            ChatReply reply = chat.SendAsync("Hi", whenSending ? source.Token : default);
            await using IAsyncEnumerator<string> texts = reply.GetAsyncEnumerator(whenSending ? default : source.Token);
            True(await texts.MoveNextAsync());
            source.Cancel();
            Task next = texts.MoveNextAsync().AsTask();
            Equal(Throws<OperationCanceledException>(next).CancellationToken, source.Token);
            Equal((reply.Text, reply.StopReason), ("Un", StopReason.Cancelled));
        }
        Equal(await chat.SendAsync("On").ReadToEndAsync(), Answer);
        Same<string>(Contents(chat), ["Hi", "Un", "Hi", "Un", "On", Answer]);
    }

    public static void ACancelledMessageWithNoReplyIsTakenBack()
    {
        using Chat chat = Counter();
        Throws<OperationCanceledException>(Read(chat.SendAsync("Hi", new CancellationToken(canceled: true))));
        Equal(chat.GetHistory(), "[]");
    }

    public static async Task LeavingTheLoopEndsTheReply()
    {
        using Chat chat = Counter();
        ChatReply reply = chat.SendAsync("Hi");
        await foreach (string _ in reply)
        {
            break;
        }
        Equal((reply.StopReason, reply.Usage.GeneratedTokens), (StopReason.Cancelled, 1));
        Same<string>(Contents(chat), ["Hi", "Un"]);
    }

    public static async Task AnOlderReplyNeitherTakesNorCancelsANewerOne()
    {
        using Chat chat = Counter();
        using var source = new CancellationTokenSource();
        ChatReply older = chat.SendAsync("One");
        IAsyncEnumerator<string> texts = older.GetAsyncEnumerator(source.Token);
        await texts.MoveNextAsync();
        ChatReply newer = chat.SendAsync("Two");
        True(!await texts.MoveNextAsync());
        source.Cancel();
        await texts.DisposeAsync();
        Equal((older.StopReason, await newer.ReadToEndAsync()), (StopReason.Cancelled, Answer));
    }

    public static async Task ALongStepIsStoppedByATokenAMessageOrDisposal()
    {
        Chat chat = Rambler();
        async Task<Task<string>> Started(CancellationToken token = default)
        {
            Task<string> reading = chat.SendAsync("Hi", token).ReadToEndAsync();
            await Task.Delay(20);
            True(!reading.IsCompleted);
            return reading;
        }

        using var source = new CancellationTokenSource();
        Task<string> cancelled = await Started(source.Token);
        source.Cancel();
        Throws<OperationCanceledException>(cancelled);

        Task<string> replaced = await Started();
        Task<string> disposed = await Started();
        Equal(await replaced, "");
        chat.Dispose();
        Throws<ObjectDisposedException>(disposed, nameof(Chat));
    }

    public static async Task AReaderMayPauseAndMayBlockOnTheChat()
    {
        using Chat chat = Counter();
        await foreach (string _ in chat.SendAsync("One"))
        {
            Thread.Sleep(1200); // until the chat's thread has ended
            Equal(chat.SendAsync("Two").ReadToEndAsync().Result, Answer);
        }
        Same<string>(Contents(chat), ["One", "Un", "Two", Answer]);
    }

    public static async Task ChatsShareAModelAndOutliveIt()
    {
        var model = new Model(Fact<string>("counter"));
        ChatReply[] replies = [.. Enumerable.Range(0, 3).Select(_ => new Chat(model).SendAsync("Hi"))];
        model.Dispose();
        Collect();
        Same<string>(await Task.WhenAll(replies.Select(reply => reply.ReadToEndAsync())), [Answer, Answer, Answer]);
    }

    private static Chat Counter(ChatOptions? options = null) => new(Fact<string>("counter"), options);

    private static string[] Contents(Chat chat) =>
        [.. JsonNode.Parse(chat.GetHistory())!.AsArray().Select(message => (string)message!["content"]!)];

    private static async Task<T[]> Read<T>(IAsyncEnumerable<T> source)
    {
        List<T> items = [];
        await foreach (T item in source)
        {
            items.Add(item);
        }
        return [.. items];
    }
}
