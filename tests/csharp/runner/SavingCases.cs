using Tokenmill;

static class SavingCases
{
    private static string SavedFile => Path.Combine(Fact<string>("scratch"), "gespeichert é");

    public static void AGeneratorGoesOnAsGenAIDoes()
    {
        using (Generator original = Prompted())
        {
            original.GenerateNextToken();
            original.Save(SavedFile);
            Throws<ArgumentException>(() => original.Save("a\0b"), "NUL");
        }
        using var model = new Model(Folder);
        using var resumed = Generator.Resume(model, Params(model), SavedFile);
        Equal(resumed.TokenCount(), (ulong)Prompt.Length + 1);
        Same<int>(Finish(resumed), Continued);
        Fails(() => Chat.Resume(model, SavedFile), "it holds a generator");
    }

    public static async Task AChatKeepsItsOptionsItsAdapterAndItsCache()
    {
        using var model = new Model(Fact<string>("adaptable"));
        using var adapters = new Adapters(model);
        adapters.LoadAdapter(Fact<string>("adapter"), "tuned");
        using var chat = new Chat(model, new() { MaxNewTokens = 4 });
        chat.SetActiveAdapter(adapters, "tuned");
        await chat.SendAsync("Hello").ReadToEndAsync();
        chat.Save(SavedFile);

        Fails(() => Chat.Resume(model, SavedFile), "no adapters were given");
        using var resumed = Chat.Resume(model, SavedFile, adapters: adapters);
        ChatReply expected = chat.SendAsync("More"), reply = resumed.SendAsync("More");
        Equal(await reply.ReadToEndAsync(), await expected.ReadToEndAsync());
        Equal((reply.Usage.GeneratedTokens, reply.Usage.CachedTokens), (4, expected.Usage.CachedTokens));
        Equal(resumed.GetHistory(), chat.GetHistory());
    }
}
