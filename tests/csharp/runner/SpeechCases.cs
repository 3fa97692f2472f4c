using Tokenmill;

static class SpeechCases
{
    private static string Recording => Fact<string>("recording");

    public static async Task SegmentsHaveTimesAndALanguage()
    {
        Transcription transcription;
        using (var transcriber = new Transcriber(Fact<string>("whisper")))
        {
            transcription = transcriber.Transcribe(Recording);
        }
        Equal((transcription.Language, transcription.Position.Ticks), (null, 0));
        List<Segment> segments = [];
        await foreach (Segment segment in transcription)
        {
            segments.Add(segment);
        }
        Equal(segments.Count, 2);
        Equal(segments[1], new(TimeSpan.FromSeconds(30), TimeSpan.FromMilliseconds(30580), " Grüß 😀"));
        Equal((transcription.Language, transcription.Position.Seconds, transcription.Duration.Seconds), ("de", 35, 35));
    }

    public static async Task BytesAndOptionsReachTheLibrary()
    {
        using var model = new Model(Fact<string>("whisper"));
        using var transcriber = new Transcriber(model);
        using var transcription = transcriber.Transcribe(
            File.ReadAllBytes(Recording), new() { Language = "en", Translate = true, Prompt = "", Beams = 2 });
        Equal((await transcription.ReadToEndAsync(), transcription.Language), ("Grüß 😀 Grüß 😀", "en"));
        Fails(() => transcriber.Transcribe(Recording, new() { Beams = 33 }), "beams");
        Fails(() => transcriber.Transcribe([]), "empty");
        Fails(() => new Transcriber(TinyModel), "Whisper");
    }

    public static void CancellingOrDisposingEndsIt()
    {
        using var transcriber = new Transcriber(Fact<string>("whisper"));
        var transcription = transcriber.Transcribe(Recording);
        Throws<OperationCanceledException>(transcription.ReadToEndAsync(new CancellationToken(canceled: true)));
        Equal(transcription.Position, TimeSpan.Zero);
        transcription.Dispose();
        Throws<ObjectDisposedException>(transcription.ReadToEndAsync());
    }
}
