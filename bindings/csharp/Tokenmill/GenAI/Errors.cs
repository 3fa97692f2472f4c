using System.Diagnostics.CodeAnalysis;

namespace Microsoft.ML.OnnxRuntimeGenAI;

/// <summary>A failure in the native library, with its message.</summary>
public class OnnxRuntimeGenAIException : Exception
{
    /// <summary>Makes an exception with no message of its own.</summary>
    public OnnxRuntimeGenAIException()
    {
    }

    /// <summary>Makes an exception with a message.</summary>
    public OnnxRuntimeGenAIException(string? message)
        : base(message)
    {
    }

    /// <summary>Makes an exception with a message and a cause.</summary>
    public OnnxRuntimeGenAIException(string? message, Exception? innerException)
        : base(message, innerException)
    {
    }
}

/// <summary>
/// An outcome, as GenAI's documentation describes it. No call returns one: a failure throws
/// <see cref="OnnxRuntimeGenAIException"/>.
/// </summary>
public class Result
{
    private Result(string? error) => Error = error;

    /// <summary>What went wrong, or null.</summary>
    public string? Error { get; }

    /// <summary>Whether there is no error.</summary>
    [MemberNotNullWhen(false, nameof(Error))]
    public bool Success => Error is null;

    /// <summary>Makes a failure from its message, or a success from null.</summary>
    public static Result FromError(string? error) => new(error);
}
