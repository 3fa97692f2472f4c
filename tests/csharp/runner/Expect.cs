using System.Runtime.CompilerServices;

static class Expect
{
    public static void True(bool condition, [CallerArgumentExpression(nameof(condition))] string text = "")
    {
        if (!condition)
        {
            throw new Exception($"Expected {text}");
        }
    }

    public static void Equal<T>(T actual, T expected) =>
        True(EqualityComparer<T>.Default.Equals(actual, expected), $"<{expected}>, but got <{actual}>");

    public static void Same<T>(ReadOnlySpan<T> actual, T[] expected) =>
        Equal(string.Join(", ", actual.ToArray()), string.Join(", ", expected));

    public static void Close(ReadOnlySpan<float> actual, float[] expected)
    {
        Equal(actual.Length, expected.Length);
        float worst = actual.ToArray().Zip(expected, (a, b) => Math.Abs(a - b)).Max();
        True(worst < 1e-3, $"a difference under 0.001, but got {worst}");
    }

    public static T Throws<T>(Action action, string part = "") where T : Exception
    {
        try
        {
            action();
        }
        catch (T error)
        {
            True(error.Message.Contains(part), $"\"{part}\" in \"{error.Message}\"");
            return error;
        }
        throw new Exception($"Expected {typeof(T).Name}");
    }

    public static T Throws<T>(Task task, string part = "") where T : Exception =>
        Throws<T>(task.GetAwaiter().GetResult, part);

    public static void Fails(Action action, string part) => Throws<OnnxRuntimeGenAIException>(action, part);
}
