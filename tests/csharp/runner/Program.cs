// Runs the cases that test_cases.py names, as "Class.Method" on a line each. Answers each with a line
// of JSON: null, or the exception. The argument is a file of folders and expected values.

using System.Reflection;
using System.Text.Json;

while (Console.ReadLine()?.Split('.') is [string type, string method])
{
    string? failure = null;
    try
    {
        object? result = Type.GetType(type)!.GetMethod(method)!
            .Invoke(null, BindingFlags.DoNotWrapExceptions, null, null, null);
        (result as Task)?.GetAwaiter().GetResult();
    }
    catch (Exception error)
    {
        failure = error.ToString();
    }
    Console.WriteLine(JsonSerializer.Serialize(failure));
}
